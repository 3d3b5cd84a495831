package cli_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestTrimDeletesOnlyWhatItShows(t *testing.T) {
	sh := newShell(t)
	sh.run("topic create a -p 2")
	client := sh.kafka(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	for hours := 4; hours > 0; hours-- {
		for partition := range int32(2) {
			record := &kgo.Record{Topic: "a", Partition: partition, Value: fmt.Append(nil, hours), Timestamp: time.Now().Add(-time.Duration(hours) * time.Hour)}
			sh.must(client.ProduceSync(t.Context(), record).FirstErr())
		}
	}
	const moves = "PARTITION  OLD START  NEW START\n"
	out, plan, _ := sh.try("", "topic trim a --before end --dry-run --yes")
	wantMentions(t, out+plan, moves+"0          0          4\n1          0          4\n", "would delete 8 messages from 2 partitions")
	sh.fails("y\n", "topic trim a --before end", 1, "--yes")
	sh.fails("", "topic trim a --before 5 --yes", 1, "ends at 4")
	sh.fails("", "topic trim a --before 1 -p 0,2 --yes", 1, "no 2")
	sh.prints("consume a -p 0 --until end", "4\n3\n2\n1\n")

	sh.prints("topic trim a --before 3 -p 1 --yes", moves+"1          0          3\n")
	sh.prints("topic trim a --before -150m --yes", moves+"0          0          2\n1          3          3\n")
	sh.prints("consume a -p 0 --until end", "2\n1\n")
	sh.prints("consume a -p 1 --until end", "1\n")
	sh.run("topic trim a --before +1h --yes")
	sh.prints("consume a --until end", "")

	sh.run("topic create table -c cleanup.policy=compact")
	sh.fails("", "topic trim table --before end --dry-run", 1, "cleanup.policy")
	sh.fails("", "topic alter table -c cleanup.policy=delete", 1, "--yes")
}

func TestCompactedTopicTakesKeysAndTombstones(t *testing.T) {
	sh := newShell(t)
	sh.run("topic create users")
	sh.pipe(`{"id":"a"}`+"\n"+`{"id":"b"}`+"\n"+`{"id":"c"}`+"\n", "produce users --format jsonl --key-field id")
	_, note, _ := sh.try("c\n", "produce users --tombstones")
	wantMentions(t, note, "not compacted")
	sh.pipe("id,name\nb,Bo\n", "produce users --tombstones --format csv --key-field id")
	got := decodeAll[printedMessage](t, sh.run("consume users --from 3 --until end -o json"))
	if len(got) != 2 || *got[0].Key != "c" || got[0].Value != nil || *got[1].Key != "b" || got[1].Value != nil {
		t.Errorf("the tombstones are %+v", got)
	}

	sh.fails("", "topic alter users -c cleanup.policy=compact", 1, "--yes")
	sh.run("topic alter users --yes -c cleanup.policy=compact -c segment.ms=1 -c delete.retention.ms=0 -c min.cleanable.dirty.ratio=0")
	sh.fails("x\n", "produce users", 1, "cleanup.policy=compact", "-k or --key-field", "Nothing was published")

	// A topic that is altered meanwhile gets the same explanation.
	sh.run("topic create late")
	consumer, producer := sh.start("consume late -n 1"), sh.start("produce late")
	producer.send("one\n")
	consumer.expect("one\n")
	sh.run("topic alter late --yes -c cleanup.policy=compact,delete")
	producer.send("two\n")
	wantMentions(t, fmt.Sprint(producer.wait()), "-k or --key-field", "Published 1 message")

	// The tombstones go too, and leave the last four offsets empty.
	sh.await("consume users --until end", func(out string) bool { return out == `{"id":"a"}`+"\n" })
	sh.prints("consume users --from 1 --until 3", "")
	if out := sh.run("consume users --group s --until end"); strings.Count(out, "\n") != 1 {
		t.Errorf("a subscription read %q", out)
	}
}
