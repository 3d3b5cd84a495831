//go:build long && linux

package differential

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/bench/kafka"
	"github.com/millrace-io/millrace/test/internal/proc"
)

var (
	seedFlag  = flag.Uint64("seed", 0, "the first seed; 0 draws one")
	seedsFlag = flag.Int("seeds", 0, "sequences of each kind; 0 is 20, or 2 with -short")
)

func TestMain(m *testing.M) { proc.Main(m) }

// A script sends requests. What it sends depends only on its session's dice and
// on the answers so far, so two servers that agree are sent the same.
type script struct {
	name string
	play func(*session)
	// fixed marks a list of cases that do not depend on each other. It is played
	// once, and compared past a difference.
	fixed bool
}

var scripts = []script{
	{"admin", adminCases, true},
	{"topic-cases", topicCases, true},
	{"config-cases", configCases, true},
	{"record-cases", recordCases, true},
	{"group-cases", groupCases, true},
	{"txn-cases", txnCases, true},
	{"topics", topicSequence, false},
	{"log", logSequence, false},
	{"offsets", offsetSequence, false},
	{"classic", classicSequence, false},
	{"consumer", consumerSequence, false},
	{"txn-old", func(s *session) { txnSequence(s, false) }, false},
	{"txn-new", func(s *session) { txnSequence(s, true) }, false},
}

func TestMillraceAnswersAsKafkaDoes(t *testing.T) {
	seed, seeds := cmp.Or(*seedFlag, 1+rand.Uint64N(1<<30)), cmp.Or(*seedsFlag, 20)
	if testing.Short() {
		seeds = cmp.Or(*seedsFlag, 2)
	}
	t.Logf("-seed %d -seeds %d", seed, seeds)
	reference := startKafka(t)
	servers := []string{reference, proc.Start(proc.NewCluster(t, 3)...)[0].Kafka}
	world := meet(t, servers)

	tally := tally{met: map[string]bool{}}
	t.Run("script", func(t *testing.T) {
		for _, sc := range scripts {
			for i := range uint64(seeds) {
				if sc.fixed && i > 0 {
					break
				}
				t.Run(fmt.Sprint(sc.name, "-", seed+i), func(t *testing.T) {
					t.Parallel()
					var transcripts [2][]step
					var playing sync.WaitGroup
					for j, server := range servers {
						playing.Go(func() { transcripts[j] = world.play(server, sc, seed+i) })
					}
					playing.Wait()
					tally.compare(t, sc, transcripts[0], transcripts[1])
				})
			}
		}
	})
	t.Logf("compared %d answers, %d of them errors", tally.answers, tally.refusals)
	if whole := flag.Lookup("test.run").Value.String() == ""; whole && !t.Failed() {
		for _, d := range known {
			if !tally.met[d.where] && d.subject != occasional && d.where != emptiedListed {
				t.Errorf("the known difference %q at %s no longer shows: take it off the list", d.subject, d.where)
			}
		}
	}
}

// tally is what all the comparisons found.
type tally struct {
	mu                sync.Mutex
	answers, refusals int
	met               map[string]bool // known differences, by where
}

func (y *tally) compare(t *testing.T, sc script, theirs, ours []step) {
	y.mu.Lock()
	defer y.mu.Unlock()
	reported := 0
	for i := range min(len(theirs), len(ours)) {
		a, b := theirs[i], ours[i]
		if a.about != b.about {
			t.Fatalf("step %d: Kafka had %s %s\nand Millrace %s %s", i, a.about, a.request, b.about, b.request)
		}
		if y.answers++; a.answer.failed() {
			y.refusals++
		}
		var unlisted []string
		for _, field := range differingFields(a.answer, b.answer) {
			x, z := cmp.Or(a.answer[field], absent), cmp.Or(b.answer[field], absent)
			if d := findKnown(a.about+" "+field, x, z); d != nil {
				y.met[d.where] = true
			} else {
				unlisted = append(unlisted, fmt.Sprintf("  %s: Kafka %.300s, Millrace %.300s", field, x, z))
			}
		}
		if len(unlisted) == 0 {
			continue
		}
		t.Errorf("step %d: %s %s\n%s", i, a.about, a.request, strings.Join(unlisted, "\n"))
		if sc.fixed {
			continue
		}
		for j := max(0, i-12); j < i && reported == 0; j++ {
			t.Logf("after step %d: %s %.400s\n  -> %.300s", j, theirs[j].about, theirs[j].request, theirs[j].answer)
		}
		// The two may now be in different states, so the rest says ever less.
		if reported++; reported == 3 {
			return
		}
	}
	for _, steps := range [][]step{theirs, ours} {
		if last := steps[len(steps)-1]; last.about != finished {
			t.Errorf("a script stopped after %d steps: %s %s", len(steps), last.about, last.request)
		}
	}
}

// differingFields leaves out what lies within something that one side lacks.
func differingFields(a, b answer) (fields []string) {
	both := maps.Clone(a)
	maps.Copy(both, b)
	var lacking []string
	for _, field := range slices.Sorted(maps.Keys(both)) {
		if a[field] == b[field] || slices.ContainsFunc(lacking, func(parent string) bool { return strings.HasPrefix(field, parent) }) {
			continue
		}
		fields = append(fields, field)
		if parent, isCode := strings.CutSuffix(field, "ErrorCode"); isCode {
			// The codes differ, so nothing beside them can be compared.
			fields = slices.DeleteFunc(fields, func(f string) bool { return f != field && strings.HasPrefix(f, parent) })
			lacking = append(lacking, parent)
		} else if a[field] == present || b[field] == present {
			lacking = append(lacking, field+".")
		}
	}
	return fields
}

// startKafka starts one broker, and returns its address without waiting for it.
func startKafka(t *testing.T) string {
	root, err := filepath.Abs("../..")
	must(t, err)
	jars, err := kafka.Install(t.Context(), root)
	must(t, err)
	const host = "127.0.0.1"
	port := proc.FreePorts(t, host, 2)
	node := kafka.Node{
		Jars: jars, Dir: t.TempDir(), ID: 1, Heap: "512M",
		Address: net.JoinHostPort(host, strconv.Itoa(port)), Controllers: []string{net.JoinHostPort(host, strconv.Itoa(port+1))},
		// These take away waits, which a comparison step by step cannot follow.
		Settings: []string{
			"group.initial.rebalance.delay.ms=0", "group.consumer.assignment.interval.ms=0", "group.consumer.assignor.offload.enable=false",
			"controller.quorum.append.linger.ms=0", "offsets.topic.num.partitions=4", "transaction.state.log.num.partitions=4",
		},
	}
	argv, err := node.Prepare(t.Context())
	must(t, err)
	log, err := os.Create(filepath.Join(root, ".cache", "differential-kafka.log"))
	must(t, err)
	defer log.Close()
	// The optimising compiler would cost more than it saves in so short a life.
	cmd := exec.CommandContext(t.Context(), argv[0], append([]string{"-XX:TieredStopAtLevel=1"}, argv[1:]...)...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test's context kills it
	return node.Address
}

// world is what the sessions on both servers share.
type world struct {
	// versions holds, for each request, the lowest and highest that both serve.
	versions map[int16][2]int16
	began    time.Time
}

// meet waits for the servers, and learns what they serve.
func meet(t *testing.T, servers []string) *world {
	w := &world{versions: map[int16][2]int16{}, began: time.Now()}
	for i, server := range servers {
		proc.Eventually(t, func() error {
			c := conn{address: server}
			defer c.close()
			resp, err := c.exchange(kmsg.NewPtrApiVersionsRequest())
			if err != nil {
				return err
			}
			earlier := w.versions
			w.versions = map[int16][2]int16{}
			for _, k := range resp.(*kmsg.ApiVersionsResponse).ApiKeys {
				if other, ok := earlier[k.ApiKey]; ok {
					w.versions[k.ApiKey] = [2]int16{max(k.MinVersion, other[0]), min(k.MaxVersion, other[1])}
				} else if i == 0 {
					w.versions[k.ApiKey] = [2]int16{k.MinVersion, k.MaxVersion}
				}
			}
			return nil
		})
	}
	return w
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
