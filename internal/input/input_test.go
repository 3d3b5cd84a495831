package input_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/millrace-io/millrace/internal/input"
)

// fixture is an input and all that must come of it.
type fixture struct {
	name, text string
	options    input.Options
	want       string // the messages, one a line, as value or key=>value
	note, err  string // parts of them, with … for anything between
}

func utf16(order unicode.Endianness, text string) string {
	encoded, _ := unicode.UTF16(order, unicode.IgnoreBOM).NewEncoder().String(text)
	return encoded
}

var (
	le, be = unicode.LittleEndian, unicode.BigEndian

	lineFixtures = []fixture{
		{name: "empty"},
		{name: "no final newline", text: "a\nb", want: "a\nb"},
		{name: "CRLF", text: "a\r\nb\r\n", want: "a\nb"},
		{name: "CR", text: "a\rb\r", want: "a\nb"},
		{name: "mixed endings", text: "a\r\nb\nc\r\n", want: "a\nb\nc"},
		{name: "CR within a line of an LF file", text: "a\n10%\r99%\n", want: "a\n10%\r99%"},
		{name: "blank lines go and spaces stay", text: "\n a \n \t\n\nb\n\n", want: " a \nb"},
		{name: "marks of joined files", text: "\uFEFFa\n\uFEFFb\n", want: "a\nb"},
		{name: "a NUL is not UTF-16", text: "text\x00\nb\n", want: "text\x00\nb"},
		{name: "UTF-16LE with a mark", text: utf16(le, "\uFEFFé😀\r\nb"), want: "é😀\nb"},
		{name: "UTF-16BE with a mark", text: utf16(be, "\uFEFF上\n"), want: "上"},
		{name: "UTF-16LE without", text: utf16(le, "Zoë\r\nb\r\n"), want: "Zoë\nb", note: "utf-16le"},
		{name: "UTF-16BE without", text: utf16(be, "Zoë\nb\n"), want: "Zoë\nb", note: "utf-16be"},
		{name: "Cyrillic UTF-16 without", text: utf16(le, "Привет\nмир\n"), want: "Привет\nмир", note: "utf-16le"},
		{name: "UTF-16 cut short", text: utf16(le, "\uFEFFa\nbc")[:9], want: "a", err: "line 2: it is not valid utf-16le"},
		{name: "UTF-16 with half a pair", text: utf16(le, "\uFEFFa\n") + "\x3d\xd8b\x00", want: "a", err: "line 2: it is not valid utf-16le"},
		{name: "Windows-1252", text: "a\nK\xf6ln \x80 \x93x\x94\n", want: "a\nKöln € “x”", note: "line 2…windows-1252…--encoding"},
		{name: "Windows-1251 is not guessed", text: "a\n\xcf\xf0\xe8\xe2\xe5\xf2\n", want: "a", err: "line 2…--encoding"},
		{name: "Windows-1251 when named", text: "\xcf\xf0\xe8\xe2\xe5\xf2\n", options: input.Options{Encoding: "cp1251"}, want: "Привет"},
		{name: "two encodings", text: "é\nK\xf6ln\n", want: "é", err: "line 2…line 1, utf-8"},
		{name: "two encodings, UTF-8 second", text: "K\xf6ln\né\n", want: "Köln", note: "1252", err: "line 2…line 1, windows-1252"},
		{name: "binary", text: "\xff\xfe\r\n \n", options: input.Options{Encoding: input.Binary}, want: "\xff\xfe\r\n "},
		{name: "a workbook", text: "PK\x03\x04\x14\x00\n", err: "line 1…save it as CSV"},
	}

	byID         = input.Options{KeyField: "id"}
	jsonFixtures = []fixture{
		{name: "as written", text: " {\"b\": 1.50,\"a\":12345678901234567890} \r\n\n[1]", want: "{\"b\": 1.50,\"a\":12345678901234567890}\n[1]"},
		{name: "keys", text: `{"id":"a\u00e9"}` + "\n" + `{"id":1.0}`, options: byID, want: `aé=>{"id":"a\u00e9"}` + "\n" + `1.0=>{"id":1.0}`},
		{name: "no key", text: `{"ID":1}`, options: byID, err: `line 1: it has no field "id"`},
		{name: "null key", text: `{"id":null}`, options: byID, err: `line 1…"null"`},
		{name: "bad line", text: "{}\n\n{\"a\":1,}\n{}", want: "{}", err: "line 3: it is not JSON…byte 8"},
		{name: "indented array", text: "[\n{}\n]", err: "line 1…jq -c '.[]'"},
		{name: "array on one line", text: `[{"a":1}]`, want: `[{"a":1}]`, note: "one message"},
	}

	ann         = `{"name":"Ann","price":12.50}`
	csvFixtures = []fixture{
		{name: "empty"},
		{name: "header only", text: "a,b\n"},
		{name: "commas", text: "name,price\nAnn,12.50\n", want: ann},
		{name: "semicolons", text: "name;price\r\nAnn;12.50", want: ann},
		{name: "tabs in UTF-16", text: utf16(le, "\uFEFFname\tprice\r\nAnn\t12.50\r\n"), want: ann},
		{name: "sep line", text: "sep=:\nname:price\nAnn:12.50", want: ann},
		{name: "all quoted and padded", text: "\"name \" , \"price\"\n \"Ann\", \"12.50\" \n", want: ann},
		{name: "padded", text: " name , price \n Ann , 12.50 \n", want: ann},
		{name: "empty rows and columns", text: ";;;\nname;price;;\n\nAnn;12.50;;\n;;;\n \n", want: ann},
		{name: "title", text: "Sales\n\nname;price\nAnn;12.50\n", want: ann, note: "line 3…--header-line"},
		{name: "padded titles", text: "Sales,\n\"May, 2026\",\nname,price\nAnn,12.50\n", want: ann, note: "line 3"},
		{name: "details above", text: "By,Bob\n\nname,price,n\nAnn,1,2\n", err: "line 3: the row is 3 wide…line 1 is 2 wide…--header-line 3"},
		{name: "details above, settled", text: "By,Bob\n\nname;price\nAnn;12.50\n", options: input.Options{HeaderLine: 3}, want: ann},
		{name: "header line past the end", text: "a\n", options: input.Options{HeaderLine: 3}, err: "line 3…past the end"},
		{name: "no header", text: "Ann,12.50\n", err: `line 1…"12.50"…--columns`},
		{name: "no header, settled", text: "Ann,12.50\n", options: input.Options{Columns: []string{"name", "price"}}, want: ann},
		{name: "repeated name", text: "a,a\n1,2\n", err: `line 1: columns 1 and 2…"a"`},
		{name: "renamed", text: "a,a\nAnn,12.50\n", options: input.Options{HeaderLine: 1, Columns: []string{"name", "price"}}, want: ann},
		{name: "row labels", text: ",a,b\n0,1,2\n", want: `{"column1":0,"a":1,"b":2}`, note: "column1"},
		{name: "value under no name", text: "a,,b\n1,,2\n1,x,2\n", want: `{"a":1,"b":2}`, err: `line 3: "x" is in column 2`},
		{name: "joined files", text: "name,price\nAnn,12.50\nname,price\nAnn,12.50\n", want: ann + "\n" + ann, note: "line 3: it repeats"},
		{name: "one column", text: "name\nAnn\nBob\n", want: `{"name":"Ann"}` + "\n" + `{"name":"Bob"}`},
		{name: "one column is no title", text: "name\nAnn\nDoe, Jo\nRoe, Al\n", want: `{"name":"Ann"}`, err: "line 3…needs quotes"},
		{name: "comma in a name", text: "n;cost, EUR\nx;3\n", want: `{"n":"x","cost, EUR":3}`},
		{name: "two separators fit", text: "a;b,c\n1;2,5\n", err: "line 1…--separator"},
		{name: "short row", text: "a,b\n1,2\n3\n", want: `{"a":1,"b":2}`, err: "line 3: the row is 1 wide…2 wide"},
		{name: "quoting", text: "a,b,c\r\n\"x,\r\n\r\n\"\"y\"\"\",5\" <b>\\,\" z \"\r\n", want: `{"a":"x,\n\n\"y\"","b":"5\" <b>\\","c":" z "}`},
		{name: "open quote", text: "a,b\n1,\"x\n2,y\n", err: "line 2…never closed"},
		{name: "text after a quote", text: "a,b\n1,\"x\"y\n", err: `line 2: cell 2 has "y"`},
		{name: "nulls", text: "a\tb\tc\n\t\"\"\t0\n", want: `{"a":null,"b":null,"c":0}`},
		{name: "key as written", text: "id;n\n007;1\n;2\n", options: byID, want: `007=>{"id":"007","n":1}`, err: `line 3: the key column "id" is empty`},
		{name: "no key column", text: "ID,n\n", options: byID, err: `no column "id"…"ID,n"`},
		{name: "totals", text: "a,b\nTotal,2\n", want: `{"a":"Total","b":2}`, note: "line 2…totals"},

		{name: "digits are kept", text: "a,b,c,d,e,f\n12345678901234567890123,0.10,-.5,1.5E+03,\u22127,1.234\n", want: `{"a":12345678901234567890123,"b":0.10,"c":-0.5,"d":1.5E+03,"e":-7,"f":1.234}`},
		{name: "codes are text", text: "a;b;c;d;e;f;g\n007;+4930123;555 123 456;12e3;192.168.100.200;31.01.2026;NaN\n", want: `{"a":"007","b":"+4930123","c":"555 123 456","d":"12e3","e":"192.168.100.200","f":"31.01.2026","g":"NaN"}`},
		{name: "units", text: "a,b\n$12.50,7 %\n", want: `{"a":"$12.50","b":"7 %"}`, note: `"$12.50"…its unit`},
		{name: "mixed column", text: "zip\n75001\n01234\n", want: `{"zip":75001}` + "\n" + `{"zip":"01234"}`, note: `"01234" on line 3…--text`},
		{name: "mixed column, settled", text: "zip\n75001\n", options: input.Options{Text: []string{"zip"}}, want: `{"zip":"75001"}`},
		{name: "decimal comma", text: "name;price\nAnn;12,50\n", want: ann, note: "read as 12.50"},
		{name: "thousands", text: "a;b;c\n1.234,5;1\u00a0234,5;1.200\n", want: `{"a":1234.5,"b":1234.5,"c":1200}`, note: `"1.200"…read as 1200`},
		{name: "thousands commas", text: "a,b\n\"1,234.5\",\"1,200\"\n", want: `{"a":1234.5,"b":1200}`, note: "read as 1200"},
		{name: "a later row shows the mark", text: "a;b\nx;1,234\ny;2,5\n", want: `{"a":"x","b":1.234}` + "\n" + `{"a":"y","b":2.5}`, note: "line 2"},
		{name: "nothing shows the mark", text: "a;b\nx;1.234\n", err: `line 2: "1.234"…1.234 or 1234…--decimal`},
		{name: "mark given", text: "a;b\n1.234;1.5\n", options: input.Options{Decimal: ','}, want: `{"a":1234,"b":"1.5"}`},
		{name: "both marks", text: "a;b\nx;1.5\ny;2,5\n", want: `{"a":"x","b":1.5}`, err: `line 3…"1.5" on line 2…--decimal`},
		{name: "perhaps a list", text: "a,b\nx,\"1,5\"\n", want: `{"a":"x","b":"1,5"}`, note: "--decimal comma"},
	}

	fixtures = map[input.Format][]fixture{input.Lines: lineFixtures, input.JSONLines: jsonFixtures, input.CSV: csvFixtures}
)

func readAll(t testing.TB, source io.Reader, options input.Options) (messages []input.Message, notes []string, err error) {
	t.Helper()
	options.Note = func(note string) { notes = append(notes, note) }
	reader, err := input.NewReader(source, options)
	if err != nil {
		t.Fatal(err)
	}
	for {
		message, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return messages, notes, nil
		} else if err != nil {
			return messages, notes, err
		}
		messages = append(messages, message)
	}
}

func matches(text, pattern string) bool {
	if pattern == "" {
		return text == ""
	}
	for part := range strings.SplitSeq(pattern, "…") {
		var found bool
		if _, text, found = strings.Cut(text, part); !found {
			return false
		}
	}
	return true
}

func (f fixture) check(t *testing.T, source io.Reader) {
	t.Helper()
	messages, notes, err := readAll(t, source, f.options)
	var got []string
	for _, m := range messages {
		if m.Key != nil {
			m.Value = slices.Concat(m.Key, []byte("=>"), m.Value)
		}
		got = append(got, string(m.Value))
	}
	if want := strings.Split(f.want, "\n"); !slices.Equal(got, want) && (f.want != "" || len(got) > 0) {
		t.Errorf("messages are %q, want %q", got, want)
	}
	if !matches(strings.Join(notes, "\n"), f.note) {
		t.Errorf("notes are %q, want %q", notes, f.note)
	}
	if (err == nil) != (f.err == "") || (err != nil && !matches(err.Error(), f.err)) {
		t.Errorf("error is %v, want %q", err, f.err)
	}
}

func TestFilesAreReadAsTheyWereMeantOrRefused(t *testing.T) {
	for format, all := range fixtures {
		for _, f := range all {
			f.options.Format = format
			t.Run(string(format)+"/"+f.name, func(t *testing.T) {
				f.check(t, strings.NewReader(f.text))
				f.check(t, iotest.OneByteReader(strings.NewReader(f.text)))
			})
		}
	}
}

func TestMessageIsReturnedWithoutWaitingForTheNext(t *testing.T) {
	for text, format := range map[string]input.Format{
		"a\n": input.Lines, "a\r": input.Lines, utf16(le, "a\n"): input.Lines, utf16(be, "\uFEFFa\r\n"): input.Lines,
		"{}\n": input.JSONLines, "a,b\n1,2.500\n": input.CSV, "Title\n\na;b\n1;2,5\n": input.CSV, "n\n1\n": input.CSV,
	} {
		// The bubble fails the test if Next blocks on the open pipe.
		synctest.Test(t, func(t *testing.T) {
			source, pipe := io.Pipe()
			defer source.Close()
			go func() { _, _ = pipe.Write([]byte(text)) }()
			reader, _ := input.NewReader(source, input.Options{Format: format})
			if _, err := reader.Next(); err != nil {
				t.Errorf("%q: %v", text, err)
			}
		})
	}
}

func TestFailedReadYieldsNoPartOfALine(t *testing.T) {
	broken := errors.New("broken")
	for format, text := range map[input.Format]string{input.Lines: "whole\nhal", input.CSV: "a,b\n1,2\n3,4"} {
		messages, _, err := readAll(t, io.MultiReader(strings.NewReader(text), iotest.ErrReader(broken)), input.Options{Format: format})
		if len(messages) != 1 || !errors.Is(err, broken) {
			t.Errorf("%s: %d messages and %v, want 1 and the read's error", format, len(messages), err)
		}
	}
}

// endless repeats its text for ever.
type endless string

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(e), max(len(p)/len(e), 1))), nil
}

func TestEndlessInputIsRefusedAtALimit(t *testing.T) {
	longest := strings.Repeat("x", input.DefaultLineBytes)
	asCSV := input.Options{Format: input.CSV}
	for tail, f := range map[endless]fixture{
		"y":                          {text: "a\n" + longest + "\r\n", options: input.Options{Format: input.Lines}, want: "a\n" + longest, err: "line 3…limit of 16 MiB"},
		endless(longest[:99] + "\n"): {text: "a,b\n1,\"", options: asCSV, err: "line 2…not closed within"},
		"\n":                         {text: "a,b\n" + strings.Repeat(",", input.MaxColumns), options: asCSV, err: "line 2…16384 cells"},
		"x;1.234\n":                  {text: "a;b\n", options: asCSV, err: "line 2…--decimal"},
	} {
		f.check(t, io.MultiReader(strings.NewReader(f.text), tail))
	}
}

func TestTextWrittenByEncodingCSVComesBack(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		cell := rapid.StringMatching(`([a-zé"上,;][a-z"',;\t\n |]{0,6}[a-z"])?`)
		rows := rapid.SliceOfN(rapid.SliceOfN(cell, 2, 2), 1, 8).Draw(rt, "rows")
		var file bytes.Buffer
		writer := csv.NewWriter(&file)
		writer.Comma = rapid.SampledFrom([]rune(",;\t")).Draw(rt, "separator")
		writer.UseCRLF = rapid.Bool().Draw(rt, "crlf")
		_ = writer.Write([]string{"Z", "A", "B"})
		for _, row := range rows {
			_ = writer.Write([]string{"1", row[0], row[1]})
		}
		writer.Flush()
		messages, _, err := readAll(t, &file, input.Options{Format: input.CSV})
		if err != nil || len(messages) != len(rows) {
			rt.Fatalf("%d messages and %v, want %d", len(messages), err, len(rows))
		}
		for i, m := range messages {
			var got struct{ A, B string }
			if err := json.Unmarshal(m.Value, &got); err != nil || got.A != rows[i][0] || got.B != rows[i][1] {
				rt.Fatalf("row %q became %s (%v)", rows[i], m.Value, err)
			}
		}
	})
}

func FuzzReader(f *testing.F) {
	for _, all := range fixtures {
		for _, fixture := range all {
			f.Add(fixture.text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		for format := range fixtures {
			messages, _, err := readAll(t, strings.NewReader(text), input.Options{Format: format})
			line := 0
			for _, m := range messages {
				if m.Line <= line || !utf8.Valid(m.Value) || len(m.Value) == 0 || (format != input.Lines && !json.Valid(m.Value)) {
					t.Fatalf("%s: after line %d, line %d is %q", format, line, m.Line, m.Value)
				}
				line = m.Line
			}
			if failure, ok := errors.AsType[*input.Error](err); err != nil && (!ok || failure.Line <= line) {
				t.Fatalf("%s: after line %d, the error names no later one: %v", format, line, err)
			}
		}
	})
}
