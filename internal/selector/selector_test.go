package selector

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/millrace-io/millrace/internal/expr"
	"github.com/millrace-io/millrace/internal/message"
	"github.com/millrace-io/millrace/internal/record"
)

func headers(pairs ...string) (list []message.Header) {
	for i := 0; i < len(pairs); i += 2 {
		list = append(list, message.Header{Name: pairs[i], Value: []byte(pairs[i+1])})
	}
	return list
}

func recordOf(t testing.TB, m message.Message) (r record.Record) {
	// An uncompressed batch's records borrow from the batch alone.
	if err := message.NewBatch([]message.Message{m}, 1).Each(func(only record.Record) bool { r = only; return true }); err != nil {
		t.Fatal(err)
	}
	return r
}

func mustParse(t testing.TB, text string) *Selector {
	t.Helper()
	s, err := Parse(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return s
}

var order = message.Message{
	Key: []byte("customer-17"), Timestamp: 1_700_000_000_000,
	ID: "order-9", CorrelationID: "42", ReplyTo: "replies", ContentType: "application/json", Priority: new(7), DeliverAt: 1_800_000_000_000,
	Headers: append(headers(
		"region", "us", "region", "eu", "weight", "2500", "ratio", "0.5", "rush", "TRUE", "blank", "",
		"id", "mine", "key", "also mine", "trace-id", "abc", "app.version", "3", "größe", "XL", "binary", "\xff\x00",
	), message.Header{Name: "nothing"}),
	Value: []byte(` {"total": 120.5, "count": 3, "big": 9007199254740993, "paid": true, "note": null, "zip": "1234",
		"customer": {"name": "Zo\u00eb \"Z\"", "in": 1}, "items": [{"sku": "a-1"}, {"sku": "b-2"}], "grid": [[1, 2], [3]],
		"unit price": 4, "a.b": 5, "0": 6, "*": 7, "@this": 8, "": 9, "count": 4}`),
}

// truths lists conditions by what they are of order.
var truths = map[string][]string{
	"TRUE": {
		`region = 'eu' AND weight > 2000`, `region IN ('eu', 'uk')`, `weight BETWEEN 2500 AND 3e3`, `weight = '2500'`,
		`weight * ratio = 1250`, `weight > "app.version"`, `rush`, `rush = TRUE`, `blank = ''`, `nothing IS NULL`, `absent IS NULL`,
		`Region IS NULL`, `"trace-id" = 'abc'`, `"app.version" >= 3`, `größe = 'XL'`, `binary LIKE '__'`,
		`id = 'mine'`, `"key" = 'also mine'`, `priority IS NULL`, `message IS NULL`, `"JMSPriority" IS NULL`,

		`key = 'customer-17'`, `key LIKE 'customer-%'`, `value LIKE '%"sku": "b-2"%'`, `key.anything IS NULL`,

		`message.id = 'order-9'`, `message.priority = 7`, `message.timestamp = 1700000000000`, `message.offset = 0`,
		`message.correlation_id = '42'`, `message.correlation_id = 42`, `message.reply_to = 'replies'`,
		`message.content_type LIKE '%json'`, `message.deliver_at > message.timestamp`, `message.expires_at IS NULL`,
		`JMSMessageID = 'order-9' AND JMSCorrelationID = '42' AND JMSPriority > 4 AND JMSTimestamp > 0`,

		`value.total > 100`, `value.count = 3`, `value.count / 2 = 1`, `value.big > 9007199254740992`, `value.paid`,
		`value.customer.name = 'Zoë "Z"'`, `value.customer.in = 1`, `value.items[1].sku = 'b-2'`, `value.grid[0][1] = 2`,
		`value."unit price" = 4`, `value."a.b" = 5`, `value."0" = 6`, `value."*" = 7`, `value."@this" = 8`, `value."" = 9`,
		`value.note IS NULL`, `value.absent.deeper IS NULL`, `value.items[2] IS NULL`, `value.customer IS NOT NULL`,
		`value[0] IS NULL`, `value.items."0" IS NULL`, `value.items."#" IS NULL`, `value."tot*" IS NULL`, `value.zip.more IS NULL`,
		`value.count = "app.version"`,
	},
	"FALSE": {
		`region = 'us'`, `region > 5`, `region <> 5`, `blank IS NULL`, `blank = 0`, `weight = '2500.0'`,
		`value.zip = 1234`, `value.count = '3'`, `value.count LIKE '3'`, `value.customer = value.customer`,
	},
	"unknown": {`absent = 1`, `nothing <> 'x'`, `region`, `region + 1 > 0`, `value.note = 1`, `value.total`},
}

func TestNamesMeanHeadersKeyFieldsAndJSON(t *testing.T) {
	r := recordOf(t, order)
	for want, texts := range truths {
		for _, text := range texts {
			is, isNot := mustParse(t, text).Match(r), mustParse(t, "NOT ("+text+")").Match(r)
			if is != (want == "TRUE") || isNot != (want == "FALSE") {
				t.Errorf("%s should be %s, but it matches: %t, and its negation: %t", text, want, is, isNot)
			}
		}
	}
}

func TestBareMessageHasDefaults(t *testing.T) {
	const text = `key IS NULL AND value IS NULL AND value.a IS NULL AND JMSMessageID IS NULL AND JMSPriority = 4`
	if !mustParse(t, text).Match(recordOf(t, message.Message{})) {
		t.Error("no match")
	}
}

func TestBlankSelectorMatchesEverything(t *testing.T) {
	if s := mustParse(t, " \n"); !s.Match(recordOf(t, order)) || s.String() != "" {
		t.Errorf("got %q", s)
	}
}

func TestRefusalsNameThePosition(t *testing.T) {
	for text, want := range map[string]string{
		`region = `:                 "at position 10: expected a name or a value, found the end",
		`weight + 1`:                "at position 1: expected a condition, found a number",
		`a = 1 AND order.total > 1`: "at position 11: expected value.order.total for a JSON field, or double quotes around a header's whole name",
		`message.prio = 1`:          "at position 1: expected one of message's fields (content_type, correlation_id, deliver_at, expires_at, id, offset, priority, reply_to, timestamp), found message.prio",
	} {
		_, err := Parse(text)
		if _, ok := errors.AsType[*SyntaxError](err); !ok || err.Error() != want {
			t.Errorf("%s\n got: %v\nwant: %s", text, err, want)
		}
	}
}

func TestHostileJSONIsPassedOver(t *testing.T) {
	// Were each level a call, this would overflow the stack's gigabyte.
	const depth = 16 << 20
	s := mustParse(t, `value.b = 1 OR value.a[0][0] = 1`)
	for value, want := range map[string]bool{
		`{"a":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + `,"b":1}`: true,
		strings.Repeat(`{"a":`, depth/4):                                              false,
		`not JSON {"b":1}`:                                                            false,
		`{"b":1e999}`:                                                                 false,
		`{"b":"`:                                                                      false,
	} {
		if s.Match(record.Record{Value: []byte(value)}) != want {
			t.Errorf("%.20s: want %t", value, want)
		}
	}
}

func TestMatchingHeadersAndKeysAllocatesNothing(t *testing.T) {
	r := recordOf(t, order)
	s := mustParse(t, `region IN ('x', 1, TRUE) OR region > 1 OR weight * ratio < 0 OR NOT rush OR key LIKE '%x_y%' OR key LIKE '%xy%'
		OR JMSPriority BETWEEN 0 AND 3 OR message.id = 'x' OR binary IS NULL`)
	if n := testing.AllocsPerRun(100, func() { s.Match(r) }); n != 0 || s.Match(r) {
		t.Errorf("%v allocations, and matches: %t", n, s.Match(r))
	}
}

// FuzzSelector checks that nothing panics, that errors point into the text, and
// that the canonical form is stable and means the same.
func FuzzSelector(f *testing.F) {
	for _, texts := range truths {
		for _, text := range texts {
			f.Add(text, order.Value)
		}
	}
	f.Add(`- -(0) + -9223372036854775808 % (2 - (3 - 4)) <> .5e1f OR (a AND (b AND NOT NOT c))`, []byte(`[[{`))
	f.Add(`(a = 1) IS NOT NULL AND b NOT LIKE '!%''_%' ESCAPE '!' AND c NOT IN (0x1F, 017L, NULL, -1.)`, []byte{})
	f.Fuzz(func(t *testing.T, text string, value []byte) {
		s, err := Parse(text)
		if err != nil {
			if e, ok := errors.AsType[*SyntaxError](err); !ok || e.Position < 1 || e.Position > len(text)+1 {
				t.Fatalf("%q: %v", text, err)
			}
			return
		}
		m := order
		m.Value = value
		again, r := mustParse(t, s.String()), recordOf(t, m)
		if again.String() != s.String() || again.Match(r) != s.Match(r) {
			t.Fatalf("%q became %q, and then %q", text, s, again)
		}
	})
}

// FuzzPath holds a path against encoding/json, wherever the document is valid.
func FuzzPath(f *testing.F) {
	for _, field := range []string{"total", "count", "big", "paid", "note", "zip", "customer", "grid", "a.b", "*", "@this", "", "a|b", `\`} {
		f.Add(order.Value, field)
	}
	f.Fuzz(func(t *testing.T, document []byte, field string) {
		got := newPath([]expr.Step{{Field: field, Index: -1}}).find(string(document))
		if !json.Valid(document) || !bytes.Equal(document, bytes.ToValidUTF8(document, nil)) || bytes.Contains(bytes.ToLower(document), []byte(`\ud`)) {
			return
		}
		if want := decodeField(t, document, field); got != want {
			t.Fatalf("%q of %s: got %v, want %v", field, document, got, want)
		}
	})
}

func decodeField(t *testing.T, document []byte, field string) expr.Value {
	d := json.NewDecoder(bytes.NewReader(document))
	d.UseNumber()
	for opening, _ := d.Token(); opening == json.Delim('{') && d.More(); {
		var value any
		name, err := d.Token()
		if err := errors.Join(err, d.Decode(&value)); err != nil {
			t.Fatal(err)
		}
		if name != field {
			continue
		}
		switch value := value.(type) {
		case nil:
			return expr.Value{}
		case string:
			return expr.TextValue(value)
		case json.Number:
			return expr.NumberValue(value.String())
		case bool:
			return expr.BoolValue(value)
		}
		return expr.OpaqueValue()
	}
	return expr.Value{}
}

// BenchmarkMatch times one message of 1 KiB that does not match, reading it from
// its batch included.
func BenchmarkMatch(b *testing.B) {
	messages := make([]message.Message, 1000)
	for i := range messages {
		messages[i] = message.Message{
			Key: fmt.Appendf(nil, "customer-%d", i), Headers: headers("trace-id", "abc", "region", "eu", "weight", fmt.Sprint(i)),
			Value: fmt.Appendf(nil, `{"first":%d,%s"last":%[1]d}`, i, strings.Repeat(`"some field":"some text",`, 40)),
		}
	}
	batch := message.NewBatch(messages, 1)
	for _, text := range []string{`region = 'us'`, `region = 'eu' AND weight > 2500`, `key LIKE '%-x_'`, `value.first < 0`, `value.last < 0`} {
		s := mustParse(b, text)
		b.Run(text, func(b *testing.B) {
			for range b.N / len(messages) {
				if err := batch.Each(func(r record.Record) bool { return !s.Match(r) }); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
