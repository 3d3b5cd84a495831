package deploy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/test/internal/proc"
)

func TestUsersTextStaysTextInLogs(t *testing.T) {
	t.Parallel()
	const name = "a\"}\n{\"level\":\"ERROR\"} \x1b[2J"
	for _, format := range []string{"json", "text"} {
		n := proc.NewNode(t, "--log-format", format, "--log-level", "debug").Start()
		fallBehind(t, must(api.NewClient(n.HTTP, "public/default"))(t), "orders", "billing", 1)
		consumer := must(kgo.NewClient(kgo.SeedBrokers(n.Kafka), kgo.ClientID(name), kgo.ConsumerGroup(name), kgo.ConsumeTopics("orders")))(t)
		equal(t, consumer.PollRecords(t.Context(), 1).Err(), nil)
		consumer.Close()
		n.Stop()
		if strings.ContainsRune(n.Log(), '\x1b') || strings.Contains(n.Log(), "\n{\"level\":\"ERROR\"}") {
			t.Errorf("a name has broken out of its field in the %s log", format)
		}
		if format == "text" {
			equal(t, strings.Contains(n.Log(), `\x1b[2J`), true)
			continue
		}
		equal(t, slices.ContainsFunc(logEntries(t, n.Log()), func(e map[string]any) bool { return strings.Contains(fmt.Sprint(e), name) }), true)

		n.Args = append(n.Args, "--master-key-file", n.DataDir+"/absent")
		n.Launch()
		equal(t, n.AwaitExit(), 1)
		entries := logEntries(t, n.Log())
		equal(t, strings.Contains(fmt.Sprint(entries[len(entries)-1]["error"]), "absent"), true)
	}
}

func TestFoundersKnownByNameAreReadyOnlyTogether(t *testing.T) {
	t.Parallel()
	nodes, port := []*proc.Node{proc.NewNode(t), proc.NewNode(t)}, proc.FreePorts(t, "127.0.0.1", 2)
	for i, n := range nodes {
		n.Peer = fmt.Sprint("127.0.0.1:", port+i)
		n.Args = []string{"--cluster", fmt.Sprintf("localhost:%d,localhost:%d", port, port+1), "--listen-advertise", "peer=localhost"}
	}
	nodes[0].Launch()
	proc.Eventually(t, func() error {
		if _, err := proc.Run(t, "", "ready", "--server", nodes[0].HTTP); err == nil || !strings.Contains(err.Error(), "the node is starting") {
			return fmt.Errorf("a founder that is alone is not said to be starting: %w", err)
		}
		return nil
	})
	nodes[1].Launch()
	equal(t, must(proc.Run(t, "", "ready", "--server", nodes[0].HTTP, "--wait", "1m"))(t), "ready\n")
	equal(t, strings.Contains(must(proc.Run(t, "", "node", "list", "--server", nodes[0].HTTP))(t), fmt.Sprint("localhost:", port)), true)
}
