//go:build root && linux

package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/test/internal/proc"
)

// mountSmall returns an empty file system of 2 GB: ext4, or tmpfs where there are
// no loop devices.
func mountSmall(t *testing.T) string {
	run := func(args ...string) error {
		if output, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s", strings.Join(args, " "), err, output)
		}
		return nil
	}
	image, dir := filepath.Join(t.TempDir(), "image"), t.TempDir()
	err := run("mkfs.ext4", "-q", "-m0", image, "2000000k")
	if err == nil {
		err = run("mount", "-o", "loop", image, dir)
	}
	if err != nil {
		t.Log("using tmpfs, since", err)
		err = run("mount", "-t", "tmpfs", "-o", "size=2000000k", "tmpfs", dir)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := run("umount", dir); err != nil {
			t.Error(err)
		}
	})
	return dir
}

// fill publishes until it is refused, and returns how much was accepted.
func fill(t *testing.T, n *proc.Node, name string) (acceptedBytes int, refusal error) {
	client := connect(t, proc.Seeds(n), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.RecordRetries(3), kgo.DisableIdempotentWrite())
	value := make([]byte, 900<<10)
	_, _ = rand.Read(value)
	for refusal == nil && acceptedBytes < 3e9 {
		ctx, cancel := context.WithTimeout(t.Context(), proc.Patience)
		var records []*kgo.Record
		for range 12 {
			records = append(records, &kgo.Record{Topic: name, Value: value})
		}
		if refusal = client.ProduceSync(ctx, records...).FirstErr(); refusal == nil {
			acceptedBytes += len(records) * len(value)
		}
		cancel()
	}
	return acceptedBytes, refusal
}

func TestFullDiskRefusesPublishesServesReadsAndRecovers(t *testing.T) {
	dir := mountSmall(t)
	n := proc.NewNode(t)
	n.DataDir = filepath.Join(dir, "data")
	numbers := startCounter(t, n.Start())
	numbers.verify(n)
	client := connect(t, proc.Seeds(n))
	admin := kadm.NewClient(client)

	createTopic(t, client, "bulk")
	accepted, refusal := fill(t, n, "bulk")
	t.Logf("refused after %d MB: %v", accepted/1e6, refusal)
	if accepted < 1.3e9 || !errors.Is(refusal, kerr.KafkaStorageError) {
		t.Fatal("want a clear refusal, once most of the disk is used")
	}
	if _, err := proc.Run(t, "one more\n", "produce", "bulk", "--server", n.HTTP); err == nil || !strings.Contains(err.Error(), "full") {
		t.Errorf("the command got %v", err)
	}

	// Readers go on and keep their place, even across a crash.
	n.Kill()
	numbers.verify(n.Start())
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, 7, -1)
	if err := admin.CommitAllOffsets(patient(t), "readers", offsets); err != nil {
		t.Fatal(err)
	}

	// Another program takes the reserve too.
	squatter, err := os.Create(filepath.Join(dir, "squatter"))
	for err == nil {
		_, err = squatter.Write(make([]byte, 1<<20))
	}
	squatter.Close()
	numbers.verify(n)

	proc.Eventually(t, func() error {
		if _, err := admin.DeleteTopic(patient(t), "bulk"); !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return err
		}
		return nil
	})
	createTopic(t, client, "more")
	began, total := time.Now(), 0
	proc.Eventually(t, func() error {
		accepted, refusal := fill(t, n, "more")
		if total += accepted; total < 1e9 {
			return fmt.Errorf("only %d MB have been accepted since the topic was deleted: %w", total/1e6, refusal)
		}
		return nil
	})
	t.Logf("took %d MB more in %v", total/1e6, time.Since(began))
	numbers.verify(n)
}
