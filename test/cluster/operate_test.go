package cluster

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/test/internal/proc"
)

const (
	// offsetStep is how far offsets jump when messages may have been lost.
	offsetStep = 1 << 40
	// checkpointMark begins a checkpoint's description.
	checkpointMark = `{"version":1,"time"`
)

// operate runs a command against n, and returns its standard output.
func operate(t *testing.T, n *proc.Node, args ...string) string {
	t.Helper()
	return offline(t, append(args, "--server", n.HTTP)...)
}

func offline(t *testing.T, args ...string) string {
	t.Helper()
	out, err := proc.Run(t, "", args...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func wantFailure(t *testing.T, text string, args ...string) {
	t.Helper()
	if _, err := proc.Run(t, "", args...); err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("%v ended with %v, want %q", args, err, text)
	}
}

func lacks(text string, phrases ...string) error {
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			return fmt.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
	return nil
}

func wantText(t *testing.T, text string, phrases ...string) {
	t.Helper()
	if err := lacks(text, phrases...); err != nil {
		t.Fatal(err)
	}
}

// awaitStatus waits until `millrace status` says all of the phrases at once.
func awaitStatus(t *testing.T, n *proc.Node, phrases ...string) {
	t.Helper()
	var out string
	proc.Eventually(t, func() (err error) {
		if out, err = proc.Run(t, "", "status", "--server", n.HTTP); err != nil {
			return err
		}
		return lacks(out, phrases...)
	})
	t.Log("\n" + out)
}

func awaitHealth(t *testing.T, n *proc.Node) {
	t.Helper()
	if out, err := proc.Run(t, "", "status", "--wait", "50s", "--server", n.HTTP); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

// describe returns n as from lists it.
func describe(t *testing.T, from, n *proc.Node) api.Node {
	t.Helper()
	for line := range strings.Lines(operate(t, from, "node", "list", "-o", "json")) {
		if node := decode[api.Node](t, line); node.Peer == n.Peer {
			return node
		}
	}
	t.Fatalf("no node is listed at %s", n.Peer)
	return api.Node{}
}

func idOf(t *testing.T, n *proc.Node) string {
	t.Helper()
	return fmt.Sprint(describe(t, n, n).ID)
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return value
}

// stored is a line of `inspect -o json`.
type stored struct {
	File, State            string
	Ledger                 int64
	SizeBytes, SyncedBytes int64
	Header                 struct{ Purpose string }
	Partitions             []struct{ Index, Start, End int64 }
	Damage                 []struct{ From, To int64 }
}

func inspect(t *testing.T, dir string) (ledgers []stored, err error) {
	t.Helper()
	out, err := proc.Run(t, "", "inspect", dir, "-o", "json")
	_, out, _ = strings.Cut(out, "\n")
	for line := range strings.Lines(out) {
		ledgers = append(ledgers, decode[stored](t, line))
	}
	return ledgers, err
}

// awaitMarks waits until n's disk has noted that all it holds is synced.
func awaitMarks(t *testing.T, n *proc.Node) {
	t.Helper()
	proc.Eventually(t, func() error {
		ledgers, err := inspect(t, n.DataDir)
		if i := slices.IndexFunc(ledgers, func(l stored) bool { return len(l.Partitions) > 0 && l.SyncedBytes < l.SizeBytes }); i >= 0 {
			return fmt.Errorf("not all is marked: %+v", ledgers[i])
		}
		return err
	})
}

// contents returns every file under dir, by path.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			text, _ := os.ReadFile(path) // A server may have renamed it.
			files[path] = string(text)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// find returns the ledger file under dir that holds text, and where.
func find(t *testing.T, dir, text string) (path string, at int64) {
	t.Helper()
	for path, all := range contents(t, dir) {
		if i := strings.Index(all, text); i >= 0 && strings.HasPrefix(filepath.Base(path), "0000") && !strings.Contains(path, "etcd") {
			return path, int64(i)
		}
	}
	t.Fatalf("no ledger in %s holds %q", dir, text)
	return "", 0
}

func flip(t *testing.T, path string, at int64) {
	t.Helper()
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	must(t, err)
	defer f.Close()
	b := []byte{0}
	_, err = f.ReadAt(b, at)
	must(t, err)
	_, err = f.WriteAt([]byte{^b[0]}, at)
	must(t, err)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// place is where a letter was acknowledged.
type place struct {
	partition int32
	offset    int64
}

// letters maps the text of each message to its place.
type letters map[string]place

func letter(prefix string, i int) string { return fmt.Sprintf("<%s %d>", prefix, i) }

// post publishes count letters, each in a commit of its own and in plain sight,
// to the partitions in turn.
func post(t *testing.T, n *proc.Node, topic, prefix string, count int) letters {
	t.Helper()
	client := connect(t, proc.Seeds(n), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.UnknownTopicRetries(-1))
	defer client.Close()
	sent := letters{}
	for i := range count {
		r := &kgo.Record{Topic: topic, Partition: int32(i % partitions), Key: []byte(letter(prefix, i)), Value: bytes.Repeat([]byte{'x'}, 100)}
		must(t, client.ProduceSync(patient(t), r).FirstErr())
		sent[string(r.Key)] = place{r.Partition, r.Offset}
	}
	return sent
}

func newTopic(t *testing.T, n *proc.Node, name string, replicas int16) {
	t.Helper()
	client := connect(t, proc.Seeds(n))
	defer client.Close()
	_, err := kadm.NewClient(client).CreateTopic(patient(t), partitions, replicas, nil, name)
	must(t, err)
}

// postAbove adds a letter to each partition, and wants it far above every old one.
func (l letters) postAbove(t *testing.T, n *proc.Node, topic string) {
	t.Helper()
	for text, at := range post(t, n, topic, "above", partitions) {
		if l[text] = at; at.offset < offsetStep {
			t.Fatalf("%s got offset %d, which a lost message may have had", text, at.offset)
		}
	}
}

// wantLetters reads a topic, and wants exactly these letters, in order.
func wantLetters(t *testing.T, n *proc.Node, topic string, want letters) {
	t.Helper()
	reader := connect(t, proc.Seeds(n), kgo.ConsumeTopics(topic))
	defer reader.Close()
	ctx, left, next := patient(t), maps.Clone(want), map[int32]int64{}
	for len(left) > 0 {
		fetches := reader.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatalf("%v, with these unread: %v", err, left)
		}
		for _, r := range fetches.Records() {
			if at, ok := left[string(r.Key)]; !ok || at != (place{r.Partition, r.Offset}) || r.Offset < next[r.Partition] {
				t.Fatalf("partition %d holds %s at offset %d, want it at %v (%t)", r.Partition, r.Key, r.Offset, at, ok)
			}
			delete(left, string(r.Key))
			next[r.Partition] = r.Offset + 1
		}
	}
}
