package cli_test

import (
	"fmt"
	"hash/crc32"
	"log/slog"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/config"
	"github.com/millrace-io/millrace/internal/node"
	"github.com/millrace-io/millrace/internal/txn"
)

// newShellWithBroker lets a test reach states that no Kafka client can.
func newShellWithBroker(t *testing.T) (shell, *broker.Caller) {
	t.Parallel()
	sh, settings := shell{t: t}, config.Config{Ephemeral: true}
	sh.must(settings.Set("listen", "peer=0 kafka=0 http=0"))
	sh.must(settings.Resolve())
	n, err := node.Start(t.Context(), settings, slog.New(slog.DiscardHandler))
	sh.must(err)
	t.Cleanup(func() { sh.must(n.Close()) })
	sh.server = n.Addresses()["http"]
	return sh, n.Caller()
}

func TestPreparedTransactionIsResolvedEitherWay(t *testing.T) {
	sh, b := newShellWithBroker(t)
	sh.run("topic create a")
	for _, outcome := range []string{"abort", "commit"} {
		producer, epoch, err := sh.transactor(outcome).begin("a", outcome).client.ProducerID(t.Context())
		sh.must(err)
		sh.must(b.Txn(outcome).Prepare(t.Context(), txn.Producer{ID: producer, Epoch: epoch}))
		resolve := fmt.Sprintf("txn resolve %s --%[1]s", outcome)
		sh.fails("", "txn abort --yes "+outcome, 1, "resolve it instead")
		sh.fails("y\n", resolve, 1, "--yes")
		sh.run(resolve + " --dry-run")
		wantMentions(t, sh.run("txn list"), "prepared")
		wantMentions(t, sh.run(resolve+" --yes -o json"), `"outcome": "`+outcome, `"dryRun": false`)
	}
	sh.prints("consume a --until end", "commit\n")
}

func TestHangingTransactionIsFoundAndAborted(t *testing.T) {
	sh, b := newShellWithBroker(t)
	sh.pipe("before\n", "produce a")

	sh.hang(b, "a", 777_777)
	sh.pipe("after\n", "produce a")

	_, notes, _ := sh.try("", "topic describe a")
	wantMentions(t, notes, "txn list --hanging --topic a")
	wantMentions(t, sh.run("txn list --hanging"), "777777")
	if found := decodeAll[api.Hanging](t, sh.run("txn list --hanging --topic a -o json")); len(found) != 1 || found[0].Start != 1 {
		t.Errorf("hanging are %+v, want one at offset 1", found)
	}
	const abort = "txn abort --topic a -p 0 --producer 777777"
	sh.fails("y\n", abort, 1, "--yes")
	sh.run(abort + " --dry-run")
	sh.prints("consume a --until end", "before\n")
	sh.run(abort + " --yes")
	sh.prints("consume a --until end", "before\nafter\n")
	sh.fails("", abort+" --yes", 1, "nothing open")
}

// hang stores a batch without its coordinator being told.
func (s shell) hang(b *broker.Caller, name string, producer int64) {
	topic, err := b.Topic(s.t.Context(), name)
	s.must(err)
	var p broker.Publication
	s.must(p.Add(topic, topic.Partition(0), transactionalBatch(producer)))
	p.Results()[0].Txn = 1
	stored := make(chan bool, 1)
	b.Publish(s.t.Context(), &p, false, func(ok bool) { stored <- ok })
	if !<-stored {
		s.t.Fatal(p.Results()[0].Err)
	}
}

func transactionalBatch(producer int64) []byte {
	record := kmsg.Record{Value: []byte("lost")}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	batch := kmsg.RecordBatch{Magic: 2, Attributes: 0x10, ProducerID: producer, NumRecords: 1, Records: record.AppendTo(nil)}
	raw := batch.AppendTo(nil)
	kbin.AppendInt32(raw[:8], int32(len(raw)-12))
	kbin.AppendUint32(raw[:17], crc32.Checksum(raw[21:], crc32.MakeTable(crc32.Castagnoli)))
	return raw
}
