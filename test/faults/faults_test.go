//go:build root && linux

package faults

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

var (
	seedFlag     = flag.Uint64("seed", 0, "chooses the faults (default: random)")
	durationFlag = flag.Duration("duration", 0, "how long to inject faults (default: ten minutes, or one with -short)")
)

const (
	nodes      = 3
	plainTopic = "plain"
	partitions = 12
	// patience bounds every wait for progress. It is no target for speed.
	patience = 45 * time.Second
)

// run is one cluster, its clients and their history.
type run struct {
	*recorder
	t          *testing.T
	dir        string
	random     *rand.Rand
	servers    [nodes + 1]*server // by id
	complaints atomic.Int32
}

func (r *run) note(format string, args ...any) {
	r.t.Helper()
	r.t.Logf("%s %7.3fs %s", time.Now().Format("15:04:05.000"), r.now().Seconds(), fmt.Sprintf(format, args...))
}

// complain fails the test without flooding its output.
func (r *run) complain(format string, args ...any) {
	if r.complaints.Add(1) <= 10 {
		r.t.Errorf("%.3fs: %s", r.now().Seconds(), fmt.Sprintf(format, args...))
	}
}

func TestHistoryUnderFaultsHasNoAnomaly(t *testing.T) {
	if !isolated(t) {
		return
	}
	duration := 10 * time.Minute
	if testing.Short() {
		duration = time.Minute
	}
	seed := cmp.Or(*seedFlag, uint64(rand.Uint32()))
	t.Logf("-seed %d", seed)
	r := &run{recorder: newRecorder(), t: t, random: rand.New(rand.NewPCG(seed, 0))}
	r.keepEvidence()
	buildNetwork(t)
	r.startCluster()
	for _, topic := range []string{plainTopic, sourceTopic, copyTopic} {
		r.createTopic(topic)
	}

	finish, finishTransactions := r.startClients(), r.startTransactions(seed)
	r.awaitRecovery()
	r.injectFaults(cmp.Or(*durationFlag, duration))
	finish()
	finishTransactions()

	// What is read last must come from the disks.
	r.kill(1, 2, 3)
	for id := 1; id <= nodes; id++ {
		r.start(id)
	}
	r.awaitAllReady()
	r.history.Final = r.readAll(plainTopic)
	r.history.Transactional.Final, r.history.Transactional.Copies = r.readAll(sourceTopic), r.readAll(copyTopic)
	r.tallyTransactions()
	r.judge()
}

// keepEvidence makes the run's directory, which stays if the test fails.
func (r *run) keepEvidence() {
	var err error
	if r.dir, err = os.MkdirTemp("", "millrace-faults-"); err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() {
		if !r.t.Failed() {
			err = os.RemoveAll(r.dir)
		} else {
			var text []byte
			r.with(func(h *History) { text, err = json.Marshal(h) })
			err = errors.Join(err, os.WriteFile(filepath.Join(r.dir, "history.json"), text, 0o644))
			r.t.Logf("the history, logs and data are in %s", r.dir)
		}
		if err != nil {
			r.t.Error(err)
		}
	})
}

func (r *run) createTopic(topic string) {
	admin := kadm.NewClient(r.newClient())
	r.await("the topic", func() error {
		if _, err := admin.CreateTopic(r.t.Context(), partitions, nodes, nil, topic); !errors.Is(err, kerr.TopicAlreadyExists) {
			return err
		}
		return nil
	})
}

// startClients returns a function that lets them finish their work.
func (r *run) startClients() (finish func()) {
	writing, stopWriting := context.WithCancel(r.t.Context())
	reading, stopReading := context.WithCancel(r.t.Context())
	var writers, readers sync.WaitGroup
	stop := func() {
		stopWriting()
		stopReading()
		writers.Wait()
		readers.Wait()
	}
	defer r.t.Cleanup(stop) // deferred, so that it precedes the clients' own cleanup

	var producers []*kgo.Client
	var committers []probe
	for id := 1; id <= nodes; id++ {
		producer, writer, ends, committed := r.newClient(producerOptions...), r.newProbe(id), r.newProbe(id), r.newProbe(id)
		writers.Go(func() { r.produce(writing, producer, int32(id)) })
		writers.Go(func() { writer.write(writing) })
		readers.Go(func() { ends.watchEnds(reading) })
		readers.Go(func() { committed.watchCommitted(reading) })
		producers, committers = append(producers, producer), append(committers, r.newProbe(id))
	}
	writers.Go(func() { commitUpward(writing, committers) })
	for client, name := range map[*kgo.Client]string{r.newClient(consumerOptions(plainTopic)...): "consumer", r.newGroupMember(): "group", r.newGroupMember(): "group"} {
		readers.Go(func() { r.consume(reading, client, func(read Read) { r.read(name, read) }) })
	}

	return func() {
		stopWriting()
		writers.Wait()
		r.await("the producers to finish", func() error {
			if slices.ContainsFunc(producers, func(c *kgo.Client) bool { return c.BufferedProduceRecords() > 0 }) {
				return errors.New("some records are unanswered")
			}
			return nil
		})
		for _, name := range []string{"consumer", "group"} {
			if r.t.Failed() {
				break // on to the checker, which may show the cause
			}
			r.awaitPartitions("the "+name+" catching up", func(p int) bool { return r.reached[name][p] < r.acknowledged[p] })
		}
		stop()
	}
}

func (r *run) judge() {
	h := &r.history
	var acknowledged, intoMinority, commits int
	for _, w := range h.Writes {
		if w.Acknowledged {
			acknowledged++
		}
		if slices.ContainsFunc(h.Cuts, func(c Cut) bool { return c.Covers(w.Node, w.Span) }) {
			intoMinority++
		}
	}
	for _, c := range h.Commits {
		if c.Acknowledged {
			commits++
		}
	}
	r.note("%d writes (%d acknowledged, %d sent to a minority), %d records stored, %d commits, %d end offsets and %d committed offsets read",
		len(h.Writes), acknowledged, intoMinority, len(h.Final), commits, len(h.Ends), len(h.Committed))
	if min(acknowledged, intoMinority, commits, len(h.Ends), len(h.Committed)) == 0 {
		r.t.Error("a kind of operation never happened, so its check proves nothing")
	}
	counts := map[Kind]int{}
	for _, a := range Check(h) {
		if counts[a.Kind]++; counts[a.Kind] <= 5 {
			r.t.Errorf("%s: %s", a.Kind, a.Detail)
		}
	}
	if len(counts) > 0 {
		r.t.Errorf("anomalies in all: %v", counts)
	}
}
