package cli_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/internal/api"
)

// transactor is a Kafka application that writes transactions to partition 0.
type transactor struct {
	sh     shell
	id     string
	client *kgo.Client
}

func (s shell) transactor(id string) transactor {
	return transactor{s, id, s.kafka(kgo.TransactionalID(id), kgo.RecordPartitioner(kgo.ManualPartitioner()))}
}

// begin opens a transaction with a message for each word.
func (x transactor) begin(topic, words string) transactor {
	x.sh.t.Helper()
	x.sh.must(x.client.BeginTransaction())
	for word := range strings.FieldsSeq(words) {
		x.sh.must(x.client.ProduceSync(x.sh.t.Context(), &kgo.Record{Topic: topic, Value: []byte(word)}).FirstErr())
	}
	return x
}

// end returns once the markers are written.
func (x transactor) end(commit kgo.TransactionEndTry) {
	x.sh.t.Helper()
	x.sh.must(x.client.EndTransaction(x.sh.t.Context(), commit))
	x.sh.await("txn list "+x.id+" -o json", func(out string) bool { return out == "" })
}

func TestConsumeEndsAmongMarkersAndAbortedMessages(t *testing.T) {
	sh := newShell(t)
	sh.run("topic create a")
	first, second := sh.transactor("first"), sh.transactor("second")
	first.begin("a", "a b").end(kgo.TryCommit) // offsets 0 to 2
	sh.prints("consume a --until end", "a\nb\n")
	sh.prints("consume a --group s -n 2", "a\nb\n")
	if lag := decodeAll[api.Subscription](t, sh.run("sub describe s -o json"))[0].Lag; lag != 0 {
		t.Errorf("the marker after the last message is a lag of %d", lag)
	}

	// The aborted messages come last before an open transaction, and their
	// marker after it, so nothing at all is delivered from 3 on.
	first.begin("a", "x y")
	second.begin("a", "c")
	first.end(kgo.TryAbort)
	sh.pipe("d\n", "produce a")
	out, notes, err := sh.try("", "consume a --until end")
	if err != nil || out != "a\nb\n" {
		t.Errorf("before the open transaction come %q, %v", out, err)
	}
	wantMentions(t, notes, "open transaction")
	sh.prints("consume a --from 3 --until 4", "")
	sh.prints("consume a --group s --until end", "")
	sh.prints("consume a --uncommitted --until end", "a\nb\nx\ny\nc\nd\n")

	waiting := sh.start("consume a --from 3 -n 2")
	second.end(kgo.TryCommit)
	waiting.expect("c\n")
	waiting.expect("d\n")
	sh.must(waiting.wait())
	sh.prints("consume a --group s --until end", "c\nd\n")
}

func TestOpenTransactionIsFoundAndAborted(t *testing.T) {
	sh := newShell(t)
	sh.run("topic create a")
	sh.run("topic create b")
	sh.transactor("done").begin("b", "z").end(kgo.TryCommit)
	stuck := sh.transactor("app/1").begin("a", "x y")
	sh.pipe("after\n", "produce a")

	wantMentions(t, sh.run("txn list"), "app/1", "open", "a[0]")
	wantMentions(t, sh.run("txn describe app/1"), "open", "Producer", "a[0]")
	wantMentions(t, sh.run("__complete txn abort ap"), "app/1\n")
	for flags, want := range map[string]string{"": "app/1", " --all": "app/1 done", " d --all": "done", " --topic a": "app/1", " --topic b": "", " --hanging": ""} {
		var ids []string
		for _, listed := range decodeAll[api.Transaction](t, sh.run("txn list -o json"+flags)) {
			ids = append(ids, listed.ID)
		}
		if got := strings.Join(ids, " "); got != want {
			t.Errorf("txn list%s has %q, want %q", flags, got, want)
		}
	}
	out, notes, _ := sh.try("", "topic describe a")
	wantMentions(t, notes, "wait at STABLE")
	wantMentions(t, strings.Join(strings.Fields(out), " "), "START STABLE END", " 0 0 3 ", "app/1 open")

	producer := decodeAll[api.Transaction](t, sh.run("txn describe app/1 -o json"))[0].Producer
	sh.fails("", fmt.Sprint("txn abort --topic a -p 0 --yes --producer ", producer), 1, "hanging")
	sh.fails("", "txn resolve app/1 --commit --yes", 1, "prepared")
	sh.fails("", "txn abort done --yes", 1, "committed")
	sh.fails("", "txn describe other", 1, "other")
	sh.fails("", "txn list --topic c", 1, "no such topic")
	sh.fails("y\n", "txn abort app/1", 1, "--yes")
	_, plan, _ := sh.try("", "txn abort app/1 --dry-run --yes")
	wantMentions(t, plan, "would abort transaction app/1", "a[0]")
	sh.prints("consume a --until end", "")

	sh.run("txn abort app/1 --yes")
	sh.prints("consume a --until end", "after\n")
	sh.prints("txn list -o json", "")
	if err := stuck.client.EndTransaction(t.Context(), kgo.TryCommit); err == nil {
		t.Error("the producer committed what was aborted")
	}
}

func TestTransactionPublishesAllOrNothing(t *testing.T) {
	sh := newShell(t)
	sh.run("topic create a")
	sh.pipe("", "produce a --transaction")
	sh.run("produce a --transaction " + sh.file("1\n2\n"))
	sh.prints("consume a --until end", "1\n2\n")

	// Each way to fail comes after a message has been stored.
	stored := sh.start("consume a --uncommitted --from 3")
	for _, c := range []struct {
		mention string
		end     func(job)
	}{
		{"line 2: it is not JSON", func(j job) { j.send("four\n") }},
		{"interrupted", func(j job) { j.interrupt() }},
		{"aborted, by an operator", func(j job) {
			sh.run("txn abort --yes " + decodeAll[api.Transaction](t, sh.run("txn list -o json"))[0].ID)
			j.stdin.Close()
		}},
	} {
		producer := sh.start("produce a --transaction --format jsonl")
		producer.send("3\n")
		stored.expect("3\n")
		c.end(producer)
		wantMentions(t, fmt.Sprint(producer.wait()), c.mention, "Nothing was published")
		sh.prints("txn list -o json", "")
	}
	sh.fails("5\n", "produce a --transaction --transaction-timeout 100h", 1, "--transaction-timeout is longer", "Nothing was published")
	sh.pipe("6\n", "produce a --transaction")
	sh.prints("consume a --until end", "1\n2\n6\n")
}
