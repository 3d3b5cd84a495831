package scale_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/test/internal/proc"
)

// storedBytes is the size of the files that hold the node's messages.
func (r *rig) storedBytes() (bytes int64) {
	r.must(filepath.WalkDir(filepath.Join(r.node.DataDir, "disk"), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		// A file may be deleted once it is listed.
		if info, err := entry.Info(); err == nil && !entry.IsDir() {
			bytes += info.Size()
		}
		return nil
	}))
	return bytes
}

// The first message is leased and never settled, and all behind it are acknowledged.
func TestForgottenMessagePinsLittle(t *testing.T) {
	r, n, value := newRig(t), sized(2<<10, 128<<10), make([]byte, 16<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(value) // It cannot fail.
	r.must(r.publish(1, func(int) *kgo.Record { return kgo.StringRecord("forgotten") }))
	r.receive(api.Receive{})

	began := time.Now()
	r.must(r.publish(n, func(int) *kgo.Record { return &kgo.Record{Value: value} }))
	before := r.storedBytes()
	if before < int64(n*len(value)) {
		t.Fatalf("only %s is on the disk", inMiB(before))
	}
	r.drain(n, func(*kgo.Record) {})
	r.wantBacklog(1)
	t.Logf("%s went through in %v", inMiB(int64(n*len(value))), since(began))

	// A delayed message at the end gives firstStored something to stop at.
	r.publishOne(header("millrace.deliver-at", fmt.Sprint(time.Now().Add(time.Hour).UnixMilli())))
	// The ledger that is being written, of up to 256 MiB, may stay. The small form
	// fills no ledger, so it shows only that the messages have left the log.
	began = time.Now()
	proc.Eventually(t, func() error {
		if offset := r.firstStored(1); offset < int64(n/2) {
			return fmt.Errorf("offset %d can still be read", offset)
		}
		if stored := r.storedBytes(); stored > 300*mib {
			return fmt.Errorf("%s is still on the disk", inMiB(stored))
		}
		return nil
	})
	t.Logf("the disk went from %s to %s in %v", inMiB(before), inMiB(r.storedBytes()), since(began))

	r.crash()
	if got := r.receive(api.Receive{Max: 10}); len(got) != 1 || string(got[0].Value) != "forgotten" {
		t.Fatalf("after kill -9, got %d messages from offset %d, want only the forgotten one", len(got), got[0].Offset)
	}
}

// firstStored returns the first offset, at or after from, that a Kafka consumer can read.
func (r *rig) firstStored(from int64) int64 {
	client, err := kgo.NewClient(kgo.SeedBrokers(r.node.Kafka),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().At(from)}}))
	r.must(err)
	defer client.Close()
	fetches := client.PollRecords(r.ctx, 1)
	r.must(fetches.Err())
	return fetches.Records()[0].Offset
}
