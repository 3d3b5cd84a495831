package cli_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/cli"
	"github.com/millrace-io/millrace/internal/doctor"
	"github.com/millrace-io/millrace/internal/txn"
)

// patient is the part of a shared server whose names begin with its name.
type patient struct {
	shell
	name   string
	caller *broker.Caller
	client *api.Client
}

const impatiently = " --behind 1ms --watch 200ms"

// findings leaves out the disk, which is the whole machine's.
func (p patient) findings(flags string) []api.Problem {
	p.t.Helper()
	out, _, err := p.try("", "doctor "+p.name+" -o json"+flags)
	all := decodeAll[api.Diagnosis](p.t, out)
	if len(all) != 1 || cli.ExitCode(err) != min(1, len(all[0].Findings)) {
		p.t.Fatalf("the doctor ended with %v, after:\n%s", err, out)
	}
	return slices.DeleteFunc(all[0].Findings, func(f api.Problem) bool { return f.Kind == api.KindDisk })
}

func (p patient) until(flags, want string, done func([]api.Problem) bool) {
	p.t.Helper()
	for deadline := time.Now().Add(commandPatience); ; time.Sleep(20 * time.Millisecond) {
		if found := p.findings(flags); done(found) {
			return
		} else if time.Now().After(deadline) {
			p.t.Fatalf("want %s, but the doctor finds %+v", want, found)
		}
	}
}

// finds waits for a finding, and runs those of its commands that only look.
func (p patient) finds(kind api.ProblemKind, blocker api.Blocker, mentions ...string) (found api.Problem) {
	p.t.Helper()
	p.until(impatiently, fmt.Sprint(kind, " ", blocker), func(all []api.Problem) bool {
		i := slices.IndexFunc(all, func(f api.Problem) bool { return f.Kind == kind && f.Blocker == blocker })
		if i >= 0 {
			found = all[i]
		}
		return i >= 0
	})
	text := strings.Join(append([]string{found.Summary, found.Cause}, found.Evidence...), "\n")
	wantMentions(p.t, text, mentions...)
	for _, step := range found.Next {
		text += "\n" + step.Advice + "\n  " + step.Command
		if len(step.Args) > 1 && (step.Args[0] == "consume" || slices.Contains([]string{"describe", "browse", "peek", "list"}, step.Args[1])) {
			p.typed(step.Command)
		}
	}
	p.t.Log("\n" + text)
	return found
}

func (p patient) cured() {
	p.t.Helper()
	p.until(impatiently, "nothing", func(all []api.Problem) bool { return len(all) == 0 })
}

// follow types the command of a finding that begins with verbs, and agrees to it.
func (p patient) follow(f api.Problem, verbs string) string {
	p.t.Helper()
	for _, step := range f.Next {
		if strings.HasPrefix(step.Command, "millrace "+verbs) {
			if step.Destructive || strings.Contains(verbs, "resolve") || strings.Contains(verbs, "redrive") {
				return p.typed(strings.Replace(step.Command, verbs, verbs+" --yes", 1))
			}
			return p.typed(step.Command)
		}
	}
	p.t.Fatalf("no step is %q in %+v", verbs, f)
	return ""
}

// typed has a real shell take a line apart, and runs what comes of it.
func (p patient) typed(line string) string {
	p.t.Helper()
	if _, err := exec.LookPath("bash"); err != nil {
		p.t.Skip("there is no bash")
	}
	words, err := exec.CommandContext(p.t.Context(), "bash", "-c", `millrace() { printf '%s\0' "$@"; }; `+line).Output()
	p.must(err)
	var out, notes bytes.Buffer
	if err := cli.Run(p.t.Context(), strings.Split(strings.TrimSuffix(string(words), "\x00"), "\x00"), strings.NewReader(""), &out, &notes); err != nil {
		p.t.Fatalf("%s: %v", line, err)
	}
	return out.String()
}

func (p patient) commit(group string, partition int32, offset int64) {
	p.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(p.name, partition, offset, -1)
	p.must(kadm.NewClient(p.kafka()).CommitAllOffsets(p.t.Context(), group, offsets))
}

func (p patient) receive(n int, lease time.Duration) []api.Delivery {
	p.t.Helper()
	got, err := p.client.Receive(p.t.Context(), api.Source{Queue: p.name}, api.Receive{Max: n, Wait: api.Duration(api.MaxWait), Lease: api.Duration(lease)})
	if p.must(err); len(got) == 0 {
		p.t.Fatal("nothing was delivered")
	}
	return got
}

func (p patient) settle(outcome api.Disposition, deliveries ...api.Delivery) {
	p.t.Helper()
	for _, d := range deliveries {
		_, err := p.client.Settle(p.t.Context(), api.Verdict{Receipt: d.Receipt, Outcome: outcome})
		p.must(err)
	}
}

// keepOn repeats work in the background, until the function that it returns is called.
func (p patient) keepOn(work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(p.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			work(ctx)
		}
	})
	stop = func() { cancel(); running.Wait() }
	p.t.Cleanup(stop)
	return stop
}

func (p patient) member(options ...kgo.Opt) *kgo.Client {
	return p.kafka(append(options, kgo.ConsumerGroup(p.name), kgo.ConsumeTopics(p.name), kgo.DisableAutoCommit(),
		kgo.ClientID("worker"), kgo.FetchMaxWait(50*time.Millisecond))...)
}

func TestDoctor(t *testing.T) {
	sh, caller := newShellWithBroker(t)
	client, err := api.NewClient(sh.server, broker.DefaultNamespace)
	sh.must(err)
	// No name begins with another.
	for name, test := range map[string]func(patient){
		"healthy": testHealthy, "abandoned": testAbandonedGroup, "stalled": testStalledGroup, "stuck": testStuckPartition,
		"slow-group": testSlowGroup, "rebalancing": testRebalancingGroup, "open": testOpenTransaction, "prepared": testPreparedTransaction,
		"hanging": testHangingTransaction, "paused": testPausedQueue, "leased": testLeasedMessage, "keyed": testStuckKey,
		"slow-queue": testSlowQueue, "poison": testPoisonMessage, "failing": testFailingConsumer, "expiring": testExpiry,
		"crowded": testExpiryBySize, "odd": testOddNames, "wide": testBounds, "backing-off": testBackingOff,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(patient{shell{t, sh.server}, name, caller, client})
		})
	}
}

// A simpler measure would take each of these for a fault.
func testHealthy(p patient) {
	p.run("topic create healthy")
	p.transactor("healthy").begin("healthy", "a b").end(kgo.TryCommit)
	p.commit("healthy-before-marker", 0, 2)
	p.run("sub create healthy-choosy --topic healthy --where key='none'")
	p.run("queue create healthy-later")
	p.pipe("tomorrow\n", "produce healthy-later --delay 24h")
	if found := p.findings(impatiently); len(found) > 0 {
		p.t.Errorf("found %+v", found)
	}

	p.run("topic create healthy-history")
	p.run("sub create healthy-reader --topic healthy-history")
	p.must(p.kafka().ProduceSync(p.t.Context(), &kgo.Record{Topic: "healthy-history", Timestamp: time.Now().AddDate(-1, 0, 0)}).FirstErr())
	if found := p.findings(" --behind 1h"); len(found) > 0 {
		p.t.Errorf("in a new message with an old timestamp, found %+v", found)
	}
	out, _, _ := p.try("", "doctor healthy --behind 1h")
	wantMentions(p.t, out, "Examined 1 node and 1 namespace, with 2 topics, 1 group, 3 subscriptions and 0 open transactions.")
	p.fails("", "doctor --watch 1h", 2, "--watch must be")
	p.fails("", "doctor -N public/missing", 1, "public/missing")
}

func testAbandonedGroup(p patient) {
	p.pipe("a\nb\nc\n", "produce abandoned")
	p.commit("abandoned", 0, 1)
	p.follow(p.finds(api.KindLag, api.BlockerNoConsumers, "2 messages waiting", "offset 1 of partition 0", "no members"), "sub delete")
	p.cured()
}

func testStalledGroup(p patient) {
	p.pipe("good\nbad\n", "produce stalled")
	p.commit("stalled", 0, 1)
	member := p.member()
	f := p.finds(api.KindLag, api.BlockerStalled, `client "worker"`, "did not move")
	wantMentions(p.t, p.follow(f, "consume"), `"value":"bad"`)
	member.Close()
	p.follow(f, "sub seek")
	p.cured()
}

func testStuckPartition(p patient) {
	p.run("topic create stuck -p 2")
	p.pipe("good\nbad\n", "produce stuck -p 1")
	p.commit("stuck", 1, 1)
	client := p.kafka(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	stop := p.keepOn(func(context.Context) { // A message is never left behind half way.
		if r, err := client.ProduceSync(p.t.Context(), &kgo.Record{Topic: "stuck"}).First(); err == nil {
			var offsets kadm.Offsets
			offsets.AddOffset("stuck", 0, r.Offset+1, -1)
			_ = kadm.NewClient(client).CommitAllOffsets(p.t.Context(), "stuck", offsets) // the finding shows a failure
		}
	})
	f := p.finds(api.KindPoison, "", "stuck in partition 1", "after offset 1")
	stop()
	p.follow(f, "sub seek")
	p.cured()
}

func testSlowGroup(p patient) {
	p.pipe(strings.Repeat("x\n", 10_000), "produce slow-group")
	member := p.member()
	p.keepOn(func(ctx context.Context) {
		_ = member.CommitRecords(ctx, member.PollRecords(ctx, 1).Records()...) // the finding shows a failure
	})
	p.finds(api.KindLag, api.BlockerSlow, "catches up in about", "0.0 a second arrived")
}

func testRebalancingGroup(p patient) {
	p.pipe("a\nb\n", "produce rebalancing")
	p.commit("rebalancing", 0, 0)
	// A member that is busy with what it has polled keeps a second from joining.
	busy := p.member(kgo.BlockRebalanceOnPoll(), kgo.Balancers(kgo.RangeBalancer()), kgo.HeartbeatInterval(50*time.Millisecond))
	busy.PollRecords(p.t.Context(), 1)
	defer busy.AllowRebalance()
	p.member(kgo.Balancers(kgo.RangeBalancer()))
	p.finds(api.KindLag, api.BlockerRebalancing, "PreparingRebalance")
}

func testOpenTransaction(p patient) {
	p.run("topic create open")
	p.commit("open", 0, 0)
	p.transactor("open-1").begin("open", "a")
	p.pipe("b\n", "produce open")
	p.finds(api.KindTransaction, "", `"open-1"`, "times out in", "open[0]")
	p.follow(p.finds(api.KindLag, api.BlockerTransaction, `"open-1"`, "offset 0 of partition 0"), "txn abort")
	p.prints("consume open --group open -n 1", "b\n")
	p.cured()
}

func testPreparedTransaction(p patient) {
	p.run("topic create prepared")
	producer, epoch, err := p.transactor("prepared").begin("prepared", "a").client.ProducerID(p.t.Context())
	p.must(err)
	p.must(p.caller.Txn("prepared").Prepare(p.t.Context(), txn.Producer{ID: producer, Epoch: epoch}))
	p.follow(p.finds(api.KindTransaction, "", "never times out"), "txn resolve --commit")
	p.cured()
	p.prints("consume prepared --until end", "a\n")
}

func testHangingTransaction(p patient) {
	p.pipe("before\n", "produce hanging")
	p.hang(p.caller, "hanging", 777_777)
	p.follow(p.finds(api.KindTransaction, "", "will never pass it", "Producer 777777", "from offset 1"), "txn abort")
	p.cured()
}

func testPausedQueue(p patient) {
	p.run("queue create paused")
	p.run("sub pause paused")
	p.pipe("later\n", "produce paused --delay 24h")
	p.pipe("a\nb\n", "produce paused")
	p.follow(p.finds(api.KindLag, api.BlockerPaused, "Queue paused", "2 messages waiting", "offset 1"), "sub resume")
	p.finds(api.KindLag, api.BlockerNoConsumers)
	p.prints("consume paused --sub queue -n 2", "a\nb\n")
	p.cured()
}

func testLeasedMessage(p patient) {
	p.run("queue create leased")
	p.pipe("a\nb\n", "produce leased")
	p.settle(api.Ack, p.receive(2, time.Hour)[1])
	p.follow(p.finds(api.KindLag, api.BlockerLease, "offset 0", "1 message on lease"), "sub skip")
	p.cured()
}

func testStuckKey(p patient) {
	p.run("queue create keyed --type key-shared")
	p.pipe("a\nb\nc\n", "produce keyed -k customer-7")
	p.receive(1, time.Hour)
	p.follow(p.finds(api.KindLag, api.BlockerKey, `"customer-7"`, "2 others"), "sub skip")
	p.prints("consume keyed --sub queue -n 2", "b\nc\n")
	p.cured()
}

func testSlowQueue(p patient) {
	p.run("queue create slow-queue --at-most-once")
	p.pipe(strings.Repeat("x\n", 10_000), "produce slow-queue")
	p.keepOn(func(ctx context.Context) {
		_, _ = p.client.Receive(ctx, api.Source{Queue: p.name}, api.Receive{}) // the finding shows a failure
	})
	p.finds(api.KindLag, api.BlockerSlow, "catches up in about")
}

func testPoisonMessage(p patient) {
	p.run("queue create poison --max-deliveries -1")
	p.pipe("bad\n", "produce poison -k order-9")
	for range 3 {
		p.settle(api.Release, p.receive(1, 0)...)
	}
	p.follow(p.finds(api.KindPoison, "", "3 attempts", `"order-9"`, "for ever"), "sub alter")
	p.prints("consume poison --sub queue --until end", "")
	p.follow(p.finds(api.KindDeadLetters, "", "given up on 1 message", "3 attempts"), "dlq redrive")
	p.settle(api.Reject, p.receive(1, 0)...)
	p.follow(p.finds(api.KindDeadLetters, "", "after 1 attempt"), "sub seek")
	p.cured()
}

func testFailingConsumer(p patient) {
	p.run("queue create failing")
	p.pipe(strings.Repeat("x\n", 6), "produce failing")
	for range 3 {
		p.settle(api.Release, p.receive(6, 0)...)
	}
	p.follow(p.finds(api.KindLag, api.BlockerFailing, "at least 6 messages"), "sub pause")
	p.finds(api.KindLag, api.BlockerPaused)
}

func testBackingOff(p patient) {
	p.run("queue create backing-off --backoff 1h")
	p.pipe("a\nb\n", "produce backing-off")
	both := p.receive(2, time.Hour)
	p.settle(api.Release, both[0])
	p.finds(api.KindLag, api.BlockerFailing, "back after 1 attempt")
}

func testBounds(p patient) {
	p.run("topic create wide-a -p 50000")
	p.pipe("a\n", "produce wide-b")
	admin := kadm.NewClient(p.kafka())
	var offsets kadm.Offsets
	offsets.AddOffset("wide-b", 0, 0, -1)
	for i := range 203 {
		p.must(admin.CommitAllOffsets(p.t.Context(), fmt.Sprint("wide-", i), offsets))
	}
	out, _, _ := p.try("", "doctor wide"+impatiently)
	for deadline := time.Now().Add(commandPatience); strings.Count(out, "  Cause ") != 200; { // A busy machine may run out of time first.
		if out, _, _ = p.try("", "doctor wide"+impatiently); time.Now().After(deadline) {
			p.t.Fatalf("want 200 findings in:\n%s", out)
		}
	}
	wantMentions(p.t, out, "Not examined: In public/default, the topics from wide-", "not shown")
}

func testExpiry(p patient) {
	// The subscription holds the message, so that it cannot go before it is found.
	p.run("topic create expiring -c retention.ms=200 -c retention.unacknowledged=keep")
	p.run("sub create expiring-keeper --topic expiring")
	p.pipe("a\n", "produce expiring")
	p.commit("expiring", 0, 0)
	f := p.finds(api.KindExpiry, "", `Group "expiring"`, "200ms (retention.ms)")
	if slices.ContainsFunc(p.findings(" --behind 1h"), func(f api.Problem) bool { return f.Subscription != "" }) {
		p.t.Error("a subscription whose messages are kept is said to lose them")
	}
	p.follow(f, "topic alter")
	p.until(" --behind 1h", "nothing", func(all []api.Problem) bool { return len(all) == 0 })
}

func testExpiryBySize(p patient) {
	p.run("topic create crowded -c retention.bytes=50")
	p.run("sub create crowded --topic crowded")
	p.pipe("more than the limit, with its batch\n", "produce crowded")
	p.follow(p.finds(api.KindExpiry, "", `Subscription "crowded"`, "50 B (retention.bytes)"), "topic alter")
	p.until(impatiently, "no expiry", func(all []api.Problem) bool { return len(all) == 1 && all[0].Kind == api.KindLag })
}

func testOddNames(p patient) {
	p.pipe("a\n", "produce odd")
	for _, name := range []string{"odd it's $(echo x) `echo y` \"*\" \\ é;", "odd\x1b[2J\n'\u202e7", "-odd", "--"} {
		p.commit(name, 0, 0)
		named := p
		if named.name = "odd"; name[0] == '-' {
			named.name = "-"
		}
		f := named.finds(api.KindLag, api.BlockerNoConsumers)
		if out, _, _ := p.try("", "doctor "+named.name+impatiently); f.Group != name || strings.ContainsAny(out, "\x1b\u202e") || !strings.Contains(out, f.Next[0].Command) {
			p.t.Errorf("for %q, found %q and printed %q", name, f.Group, out)
		}
		named.follow(f, "sub delete")
		named.cured()
	}
	p.commit("odd\x00twin", 0, 0)
	for _, step := range p.finds(api.KindLag, api.BlockerNoConsumers).Next {
		if strings.HasPrefix(step.Command, "millrace sub") {
			p.t.Errorf("%s would act on another group", step.Command)
		}
	}
}

func TestDoctorSaysWhyNoServerAnswers(t *testing.T) {
	t.Parallel()
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	out, _, err := shell{t, other.URL}.try("", "doctor")
	if wantMentions(t, out, "CRITICAL: No Millrace server answers at "+other.URL, "is not Millrace's HTTP port", "Not examined: Everything else"); cli.ExitCode(err) != 1 {
		t.Errorf("it ended with %v", err)
	}
}

// Neither address is dialled: each is wrong whatever answers there.
func TestDoctorKnowsAddressesThatCannotWork(t *testing.T) {
	t.Parallel()
	own := httptest.NewServer(http.NotFoundHandler())
	defer own.Close()
	first := api.Advertised{Node: 1, Listener: "kafka", Address: own.Listener.Addr().String()}
	second := api.Advertised{Node: 2, Listener: "kafka", Address: first.Address}

	remote := api.Diagnosis{Advertised: []api.Advertised{first}}
	doctor.Dial(t.Context(), &remote, "broker.example")
	wantMentions(t, fmt.Sprint(remote.Findings), "Node 1 sends", "the client's own machine")

	shared := api.Diagnosis{Advertised: []api.Advertised{first, second}}
	doctor.Dial(t.Context(), &shared, "127.0.0.1")
	wantMentions(t, fmt.Sprint(shared.Findings), "Node 1 advertises the same", "Node 2 advertises the same")
}
