package cluster

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/test/internal/proc"
)

func diagnose(t *testing.T, n *proc.Node) api.Diagnosis {
	t.Helper()
	out, err := proc.Run(t, "", "doctor", "-o", "json", "--server", n.HTTP)
	if out == "" {
		t.Fatal(err)
	}
	d := decode[api.Diagnosis](t, out)
	if (err != nil) != (len(d.Findings) > 0) {
		t.Fatalf("the doctor ended with %v, after:\n%s", err, out)
	}
	return d
}

func findingWith(d api.Diagnosis, kind api.ProblemKind, phrases ...string) (api.Problem, error) {
	for _, f := range d.Findings {
		if f.Kind == kind && lacks(fmt.Sprint(f), phrases...) == nil {
			return f, nil
		}
	}
	return api.Problem{}, fmt.Errorf("no %s finding says %q in %+v", kind, phrases, d)
}

func awaitFinding(t *testing.T, n *proc.Node, kind api.ProblemKind, phrases ...string) (f api.Problem) {
	t.Helper()
	proc.Eventually(t, func() (err error) {
		f, err = findingWith(diagnose(t, n), kind, phrases...)
		return err
	})
	t.Logf("%+v", f)
	return f
}

// awaitNoFinding waits until there is none, unless of the kinds that are excused.
func awaitNoFinding(t *testing.T, n *proc.Node, excused ...api.ProblemKind) {
	t.Helper()
	proc.Eventually(t, func() error {
		if d := diagnose(t, n); slices.ContainsFunc(d.Findings, func(f api.Problem) bool { return !slices.Contains(excused, f.Kind) }) {
			return fmt.Errorf("the doctor still finds %+v", d.Findings)
		}
		return nil
	})
}

// follow runs the command of a finding that begins with verbs.
func follow(t *testing.T, f api.Problem, verbs string, more ...string) {
	t.Helper()
	i := slices.IndexFunc(f.Next, func(s api.Step) bool { return strings.HasPrefix(s.Command, "millrace "+verbs) })
	if i < 0 {
		t.Fatalf("no step is %q in %+v", verbs, f)
	}
	offline(t, slices.Concat(f.Next[i].Args, more)...)
}

func TestDoctorFollowsAClusterDownToNothing(t *testing.T) {
	t.Parallel()
	nodes := proc.Start(proc.NewCluster(t, 3)...)
	from, second := nodes[0], idOf(t, nodes[1])
	newTopic(t, from, "mail", -1)
	post(t, from, "mail", "a", 12)
	awaitNoFinding(t, from, api.KindDisk) // The disk is the whole machine's.

	// Any node answers for readers in any partition.
	operate(t, from, "sub", "create", "idle", "--topic", "mail")
	operate(t, from, "sub", "seek", "gone", "--group", "--topic", "mail", "--to", "start", "--yes")
	proc.Eventually(t, func() error {
		out, _ := proc.Run(t, "", "doctor", "--behind", "1ms", "--watch", "1ms", "--server", nodes[2].HTTP)
		return lacks(out, `Subscription "idle" of mail is`, `Group "gone", reading mail, is`, "12 messages waiting")
	})
	operate(t, from, "sub", "delete", "idle", "--yes")
	operate(t, from, "sub", "delete", "gone", "--yes")

	nodes[1].Kill()
	dead := awaitFinding(t, from, api.KindNode, "Node "+second+" ("+nodes[1].Peer+") is down", "short of replicas", "owns 0 shards")
	follow(t, dead, "node remove "+second, "--dry-run")
	nodes[2].Kill()
	follow(t, awaitFinding(t, from, api.KindQuorum, "Most of the 3 voters must answer", "reaches 1"), "cluster recover")
	from.Kill()
	awaitFinding(t, from, api.KindServer, "nothing listens there")
	from.Launch()
	awaitFinding(t, from, api.KindServer, "running, but not serving", "metadata store")

	proc.Start(nodes[1:]...)
	follow(t, dead, "status")
	awaitNoFinding(t, from, api.KindDisk)
}

func TestDoctorDialsTheAdvertisedAddresses(t *testing.T) {
	t.Parallel()
	n, settings := proc.NewNode(t), filepath.Join(t.TempDir(), "config.yaml")
	host, _, _ := net.SplitHostPort(n.Kafka)
	port := proc.FreePorts(t, host, 2)
	closed, inside := net.JoinHostPort(host, strconv.Itoa(port)), net.JoinHostPort(host, strconv.Itoa(port+1))
	must(t, os.WriteFile(settings, []byte("listen:\n  kafka:\n    advertise: "+closed+"\n"), 0o600))
	n.Args = []string{"--config", settings}
	f := awaitFinding(t, n.Start(), api.KindAddress, "sends Kafka clients to "+closed, "nothing listens there", "--advertise")

	// It may be meant for another network, if a second listener serves this one.
	n.Stop()
	n.Args = append(n.Args, "--listen", "kafka-inside="+inside)
	d := diagnose(t, n.Start())
	if _, err := findingWith(d, f.Kind); err == nil {
		t.Errorf("with a listener that answers, found %+v", d.Findings)
	}
	wantText(t, fmt.Sprint(d.NotExamined), "The kafka listener, which does not answer from here")
}

// onSmallDisk gives a node a disk in a mount namespace of its own, which needs no
// privilege where the kernel allows user namespaces.
func onSmallDisk(t *testing.T, n *proc.Node, size string) {
	dir := t.TempDir()
	n.Prefix = []string{"unshare", "--user", "--map-root-user", "--mount", "sh", "-c", `mount -t tmpfs -o size="$0" tmpfs "$1" && shift && exec "$@"`, size, dir}
	if out, err := exec.Command(n.Prefix[0], append(n.Prefix[1:], "true")...).CombinedOutput(); err != nil {
		t.Skipf("cannot mount a small disk: %v: %s", err, out)
	}
	n.Args = append(n.Args, "--disk", filepath.Join(dir, "disk"))
}

func TestDoctorForeseesAFullDiskAndNamesWhatFillsIt(t *testing.T) {
	t.Parallel()
	n := proc.NewNode(t)
	onSmallDisk(t, n, "256m")
	operate(t, n.Start(), "topic", "create", "bulk")
	wantText(t, operate(t, n, "doctor"), "Nothing is wrong")

	client := connect(t, proc.Seeds(n), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.RecordRetries(1), kgo.DisableIdempotentWrite())
	value := make([]byte, 900<<10)
	_, _ = rand.Read(value)
	publish := func() error {
		return client.ProduceSync(patient(t), &kgo.Record{Topic: "bulk", Value: value}).FirstErr()
	}
	proc.Eventually(t, func() error {
		for range 2 {
			must(t, publish())
			time.Sleep(150 * time.Millisecond)
		}
		_, err := findingWith(diagnose(t, n), api.KindDisk, "will be full in about", "a second for the last", "The largest topic is public/default/bulk")
		return err
	})

	for sent := 0; publish() == nil; sent++ {
		if sent > 300 {
			t.Fatal("the disk never fills")
		}
	}
	follow(t, awaitFinding(t, n, api.KindDisk, "is full", "keeps messages for 7d"), "topic alter", "--yes")
	awaitNoFinding(t, n)
	proc.Eventually(t, publish)
}
