package cli_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace-io/millrace"
	"github.com/millrace-io/millrace/millracetest"
)

type printedMessage struct {
	Partition   int32
	Offset      int64
	Timestamp   time.Time
	Key, Value  *string
	ValueBase64 []byte
	Headers     []struct{ Key, Value string }
}

func TestSpreadsheetArrivesAsKeyedJSON(t *testing.T) {
	sh := newShell(t)
	sh.run("produce orders --format csv --key-field id -H from=a=b " + sh.file("Orders\r\n\r\nid;city;price\r\n007;K\xf6ln;1.234,50\r\n8;;2"))
	sh.prints("consume orders --until end", `{"id":"007","city":"Köln","price":1234.50}`+"\n"+`{"id":8,"city":null,"price":2}`+"\n")
	got := decodeAll[printedMessage](t, sh.run("consume orders -n 1 -o json"))
	if len(got) != 1 || *got[0].Key != "007" || fmt.Sprint(got[0].Headers) != "[{from a=b}]" {
		t.Errorf("the first message is %+v", got)
	}

	sh.pipe("\xff\x1b\r\n", "produce bytes --encoding binary")
	sh.prints("consume bytes --until end", "\xff\x1b\r\n")
	if m := decodeAll[printedMessage](t, sh.run("consume bytes --until end -o json"))[0]; m.Key != nil || m.Value != nil || string(m.ValueBase64) != "\xff\x1b\r" {
		t.Errorf("the binary message is %+v", m)
	}
}

func TestManyMessagesKeepEachKeysOrder(t *testing.T) {
	sh := newShell(t)
	sh.run("topic create wide -p 5")
	const count, keys = 40_000, 11
	var lines strings.Builder
	for n := range count {
		fmt.Fprintf(&lines, "{\"K\":%d,\"N\":%d}\n", n%keys, n/keys)
	}
	sh.pipe(lines.String(), "produce wide --format jsonl --key-field K")
	got := decodeAll[struct{ K, N int }](t, sh.run("consume wide --until end"))
	var next [keys]int
	for _, m := range got {
		if m.N != next[m.K] {
			t.Fatalf("key %d has message %d, want %d", m.K, m.N, next[m.K])
		}
		next[m.K]++
	}
	if len(got) != count {
		t.Errorf("read %d messages, want %d", len(got), count)
	}
}

func TestFailureSaysExactlyWhatWasPublished(t *testing.T) {
	sh := newShell(t)
	const bad = "1\n\n2\nthree\n4\n"
	sh.fails("", "produce a --format jsonl "+sh.file(bad), 1, "line 4: it is not JSON", "Nothing was published")
	sh.fails("", "topic describe a", 1, "no such topic")

	sh.fails(bad, "produce a --format jsonl", 1, "line 4: it is not JSON", "Published 2 messages", "--from-line 4")
	sh.pipe("1\n\n2\n3\n4\n", "produce a --format jsonl --from-line 4")
	sh.prints("consume a --until end", "1\n2\n3\n4\n")

	large := "small\n" + strings.Repeat("x", 2<<20) + "\n"
	sh.fails("", "produce b "+sh.file(large), 1, "line 2", "max.message.bytes=2097248", "Nothing was published")
	sh.fails(large, "produce b", 1, "line 2", "Published 1 message")
	sh.run("topic alter b -c max.message.bytes=2097248")
	sh.pipe(large, "produce b --from-line 2")
	if got := sh.run("consume b --until end"); got != large {
		t.Errorf("read %d bytes, want %d", len(got), len(large))
	}
}

func TestSlowPipeIsPublishedAsItArrives(t *testing.T) {
	sh := newShell(t)
	sh.run("topic create live")
	consumer, producer := sh.start("consume live"), sh.start("produce live")
	for _, line := range []string{"one\n", "two\n"} {
		producer.send(line)
		consumer.expect(line)
	}
	producer.send("thr")
	producer.interrupt()
	wantMentions(t, fmt.Sprint(producer.wait()), "interrupted", "Published 2 messages")

	// Sixteen keys reach the new partition too.
	sh.run("topic alter live -p 2")
	for key := range 16 {
		sh.pipe("more\n", fmt.Sprint("produce live -k ", key))
	}
	for range 16 {
		consumer.expect("more\n")
	}
	consumer.interrupt()
	if err := consumer.wait(); err != nil {
		t.Errorf("an interrupt is a failure: %v", err)
	}
}

func TestRefusalEndsAProducerThatIsWaitingForInput(t *testing.T) {
	sh := newShell(t)
	sh.run("topic create a")
	consumer, producer := sh.start("consume a -n 1"), sh.start("produce a")
	producer.send("fits\n")
	consumer.expect("fits\n")
	sh.run("topic alter a -c max.message.bytes=10")
	producer.send("does not\n")
	wantMentions(t, fmt.Sprint(producer.wait()), "MESSAGE_TOO_LARGE", "Published 1 message", "--from-line 2")
}

func TestLostServerEndsBothCommands(t *testing.T) {
	t.Parallel()
	server := millracetest.StartWith(t, millrace.Config{NoAutoCreateTopics: true})
	sh := shell{t, server.HTTPURL()}
	sh.fails("a\n", "produce a", 1, "millrace topic create a", "Nothing was published")
	sh.run("topic create a")
	consumer, producer := sh.start("consume a --timeout 2s"), sh.start("produce a --timeout 2s")
	producer.send("one\n")
	consumer.expect("one\n")
	if err := server.Close(); err != nil {
		t.Fatal(err)
	}
	producer.send("two\n")
	wantMentions(t, fmt.Sprint(producer.wait()), "--timeout", "Published 1 message")
	wantMentions(t, fmt.Sprint(consumer.wait()), "--timeout")
}

func TestConsumeReadsBetweenPlaces(t *testing.T) {
	sh := newShell(t)
	sh.fails("", "consume a", 1, "no such topic")
	sh.run("topic create a")
	sh.prints("consume a --until end", "")
	sh.pipe("0\n1\n", "produce a")
	time.Sleep(2 * time.Millisecond) // timestamps are in milliseconds
	sh.pipe("2\n3\n", "produce a")
	second := decodeAll[printedMessage](t, sh.run("consume a --from 2 -n 1 -o json"))[0].Timestamp.Format(time.RFC3339Nano)
	for flags, want := range map[string]string{
		"--from 1 --until 3":                "1\n2\n",
		"--from 1 -n 2":                     "1\n2\n",
		"--from 9 --until end":              "",
		"--from end --until end":            "",
		"--from -1d1h --until end":          "0\n1\n2\n3\n",
		"--from 1969-12-31 --until +0.2s":   "0\n1\n2\n3\n",
		"--until -1h":                       "",
		"--until " + second:                 "0\n1\n",
		"--until end -p 0 --from " + second: "2\n3\n",
	} {
		sh.prints("consume a "+flags, want)
	}
	sh.fails("", "consume a -p 1", 1, "no partition 1")
	sh.prints("sub list -o json", "")
}

func TestSubscriptionAcknowledgesOnlyWhatWasPrinted(t *testing.T) {
	sh := newShell(t)
	sh.run("topic create a -p 3")
	var want []string
	for key := range 6 {
		want = append(want, fmt.Sprint(key, "x"), fmt.Sprint(key, "y"))
		sh.pipe(strings.Join(want[2*key:], "\n"), fmt.Sprint("produce a -k ", key))
	}
	first := strings.Fields(sh.run("consume a --group s -n 5"))
	got := append(first, strings.Fields(sh.run("consume a --group s --until end"))...)
	if slices.Sort(got); len(first) != 5 || !slices.Equal(got, want) {
		t.Errorf("two runs read %d and then in all %v, want 5 and %v", len(first), got, want)
	}
	sh.prints("consume a --group s --until end", "")

	sh.prints("consume a --group late --from end --until end", "")
	sh.pipe("new\n", "produce a")
	sh.prints("consume a --group late --from end --until end", "new\n")
}

func TestMessageMayBeAsLargeAsItsTopicAllows(t *testing.T) {
	if testing.Short() {
		t.Skip("it copies 65 MiB many times")
	}
	sh := newShell(t)
	sh.run(fmt.Sprint("topic create a -c max.message.bytes=", 66<<20))
	large := strings.Repeat("0123456789abcdef", 65<<16) + "\n"
	sh.pipe(large, "produce a")
	if got := sh.run("consume a --until end"); got != large {
		t.Errorf("read %d bytes, want %d", len(got), len(large))
	}
}

func TestRepeatedIDsAndUnexpectedOffsetsAreKeptOut(t *testing.T) {
	sh := newShell(t)
	sh.run("topic create a -p 4")
	const rows = "id\n1\n2\n3\n4\n5\n"
	for range 2 {
		sh.pipe(rows, "produce a --format csv --id-field id")
		sh.pipe("once\n", "produce a --id x")
	}
	if got := sh.run("consume a --until end"); strings.Count(got, "\n") != 6 {
		t.Errorf("the topic holds\n%s", got)
	}
	sh.fails("", "produce a --id y "+sh.file("1\n2\n"), 1, "line 2", "--id-field", "Nothing was published")
	sh.fails("{}\n", "produce a --format jsonl --id-field id", 1, "line 1", "--id-field")

	sh.run("topic create log -p 2")
	sh.fails("a\n", "produce log --expect-offset 0", 1, "-p or -k")
	sh.fails("a\n", "produce log -p 2", 1, "no partition 2")
	sh.pipe("a\nb\n", "produce log -p 1 --expect-offset 0")
	sh.fails("x\n", "produce log -p 1 --expect-offset 1", 1, "expected offset", "Nothing was published")
	sh.pipe("c\n", "produce log -p 1 --expect-offset 2")
	sh.prints("consume log -p 1 --until end", "a\nb\nc\n")
	sh.prints("consume log --until end --where message.offset=1", "b\n")
}
