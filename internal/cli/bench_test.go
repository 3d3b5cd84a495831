package cli_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/internal/bench"
	"github.com/millrace-io/millrace/internal/cli"
	"github.com/millrace-io/millrace/millracetest"
)

func TestBench(t *testing.T) {
	server := millracetest.Start(t)
	command := func(args ...string) (string, error) {
		var stdout, stderr bytes.Buffer
		err := cli.Run(t.Context(), append([]string{"bench"}, args...), strings.NewReader(""), &stdout, &stderr)
		return stdout.String(), err
	}
	// stored asks a new client, since one may answer from its cache.
	stored := func(t *testing.T) map[string]int64 {
		t.Helper()
		admin, err := kadm.NewOptClient(kgo.SeedBrokers(server.KafkaAddr()))
		if err != nil {
			t.Fatal(err)
		}
		defer admin.Close()
		ends, err := admin.ListEndOffsets(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		counts := map[string]int64{}
		ends.Each(func(end kadm.ListedOffset) { counts[end.Topic] += end.Offset })
		return counts
	}

	t.Run("reads back what it sent, and leaves nothing behind", func(t *testing.T) {
		out, err := command("wide", "--brokers", server.KafkaAddr(), "-p", "7", "--scatter", "--consume", "-n", "20001", "-o", "json")
		var result bench.Result
		if err := errors.Join(err, json.Unmarshal([]byte(out), &result)); err != nil {
			t.Fatal(err)
		}
		if result.Messages != 20001 || result.Received != 20001 || result.Workload.MessageBytes != 1024 || result.Workload.Partitions != 7 {
			t.Errorf("got %s", out)
		}
		if result.Publish.P50 <= 0 || result.Publish.Max < result.Publish.P99 || result.EndToEnd == nil || result.EndToEnd.P50 <= 0 {
			t.Errorf("latencies are missing or out of order: %s", out)
		}
		if topics := stored(t); len(topics) > 0 {
			t.Errorf("left behind: %v", topics)
		}
	})

	t.Run("commits every so many messages, and the rest at the end", func(t *testing.T) {
		out, err := command("--brokers", server.KafkaAddr(), "-p", "3", "--scatter", "--consume", "--transaction", "10", "-n", "45", "-o", "json")
		var result bench.Result
		if err := errors.Join(err, json.Unmarshal([]byte(out), &result)); err != nil {
			t.Fatal(err)
		}
		if result.Messages != 45 || result.Received != 45 || result.Transactions != 5 || result.Commit == nil || result.Commit.P50 <= 0 {
			t.Errorf("got %s", out)
		}
	})

	t.Run("runs an OpenMessaging workload file", func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "load.yaml")
		text := "\ufeffname: wide\ntopics: 2\npartitionsPerTopic: 3\nmessageSize: 1024\nkeyDistributor: \"KEY_ROUND_ROBIN\"\nproducersPerTopic: 2\n" +
			"subscriptionsPerTopic: 2\nconsumerPerSubscription: 2\nproducerRate: 5000\nconsumerBacklogSizeGB: 100\ntestDurationMinutes: 15\n"
		if err := os.WriteFile(file, []byte(strings.ReplaceAll(text, "\n", "\r\n")), 0o600); err != nil {
			t.Fatal(err)
		}
		out, err := command(file, "--brokers", server.KafkaAddr(), "--warm-up", "0", "-d", "100ms", "--backlog", "3", "-o", "json")
		var result bench.Result
		if err := errors.Join(err, json.Unmarshal([]byte(out), &result)); err != nil {
			t.Fatal(err)
		}
		// Two groups are 3 MiB behind after 1,536 messages, which take 307 ms.
		if result.Messages < 1536+500 || result.Received != 2*result.Messages || result.Drain == nil || result.EndToEnd.Max < 250 {
			t.Errorf("got %s", out)
		}
		admin, err := kadm.NewOptClient(kgo.SeedBrokers(server.KafkaAddr()))
		if err != nil {
			t.Fatal(err)
		}
		defer admin.Close()
		if groups, err := admin.ListGroups(t.Context()); err != nil || len(groups)+len(stored(t)) > 0 {
			t.Errorf("left behind: %v, %v, %v", groups, stored(t), err)
		}
	})

	t.Run("cleans up when interrupted", func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		_, err := bench.Run(ctx, bench.Config{
			Workload: bench.Workload{MessageBytes: 100, Partitions: 2, Rate: 1000, Consume: true},
			Brokers:  []string{server.KafkaAddr()}, WarmUp: 50 * time.Millisecond, Duration: time.Minute,
			OnMeasure: func(string) { interrupt() },
		})
		if topics := stored(t); !errors.Is(err, context.Canceled) || len(topics) > 0 {
			t.Errorf("got error %v and topics %v", err, topics)
		}
	})

	t.Run("charges a stall to every message that it delayed", func(t *testing.T) {
		// All 100 are due within 100 ms, and none can be sent for 300.
		result, err := bench.Run(t.Context(), bench.Config{
			Workload: bench.Workload{MessageBytes: 100, Partitions: 1, Rate: 1000},
			Brokers:  []string{server.KafkaAddr()}, Messages: 100,
			OnMeasure: func(string) { time.Sleep(300 * time.Millisecond) },
		})
		if err != nil || result.Messages != 100 || result.Publish.P50 < 200 || result.Publish.Max < 299 {
			t.Errorf("got %+v, %v", result, err)
		}
	})

	t.Run("never touches a topic that exists", func(t *testing.T) {
		out, err := command("--server", server.HTTPURL(), "--topic", "orders", "--keep", "-n", "5")
		if err != nil || !strings.Contains(out, "MESSAGES/S") {
			t.Fatalf("got %q, %v", out, err)
		}
		if _, err = command("--brokers", server.KafkaAddr(), "--topic", "orders", "-n", "5"); err == nil || !strings.Contains(err.Error(), "exists already") {
			t.Errorf("got %v", err)
		}
		if topics := stored(t); topics["orders"] != 5 {
			t.Errorf("the topics now hold %v", topics)
		}
	})

	t.Run("names what is wrong with its flags", func(t *testing.T) {
		for args, want := range map[string]string{
			"fastest": "choose one of", "--size 3": "message size", "-p 0": "partitions", "--rate -1": "rate", "-d 0": "needs an end", "-c oops": "oops",
		} {
			_, err := command(append(strings.Fields(args), "--brokers", server.KafkaAddr())...)
			if cli.ExitCode(err) != 2 || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want a usage error about %q", args, err, want)
			}
		}
	})
}
