package policies

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/test/internal/proc"
)

func with(topic, value, header, text string) *kgo.Record {
	return &kgo.Record{Topic: topic, Value: []byte(value), Headers: []kgo.RecordHeader{{Key: "millrace." + header, Value: []byte(text)}}}
}

func TestReservedHeadersAndBacklogLimitsApplyToKafkaClients(t *testing.T) {
	t.Parallel()
	nodes := proc.Start(proc.NewNode(t))
	client := connect(t, nodes)
	refused := func(r *kgo.Record, want error) {
		t.Helper()
		if err := connect(t, nodes, kgo.ProducerBatchCompression(kgo.NoCompression())).ProduceSync(t.Context(), r).FirstErr(); !errors.Is(err, want) {
			t.Errorf("%.20q to %s: got %v, want %v", r.Value, r.Topic, err, want)
		}
	}
	create(t, client, "events", nil)
	produce(t, client, with("events", "a", "id", "1"), with("events", "b", "id", "2"))
	nodes[0].Kill()
	nodes[0].Start()
	produce(t, client, with("events", "c", "expect-offset", "2"))
	refused(with("events", "a rival", "expect-offset", "2"), kerr.InvalidRecord)
	refused(with("events", "too urgent", "priority", "10"), kerr.InvalidRecord)
	refused(with("events", "not a time", "deliver-at", "soon"), kerr.InvalidRecord)
	produce(t, client, with("events", "a again", "id", "1"), with("events", "d", "id", "3"), &kgo.Record{Topic: "events", Key: []byte("end")})
	var values []string
	for _, r := range readUntil(t, nodes, "events") {
		values = append(values, string(r.Value))
	}
	if got := strings.Join(values, " "); got != "a b c d" {
		t.Errorf("stored %s", got)
	}

	create(t, client, "refuse", map[string]string{"backlog.max.messages": "2"})
	create(t, client, "refuse-bytes", map[string]string{"backlog.max.bytes": "3000"})
	create(t, client, "drop", map[string]string{"backlog.max.messages": "2", "backlog.policy": "drop-oldest"})
	create(t, client, "drop-bytes", map[string]string{"backlog.max.bytes": "3000", "backlog.policy": "drop-oldest"})
	value := make([]byte, 1000)
	for i := range 5 {
		for _, topic := range []string{"refuse", "refuse-bytes", "drop", "drop-bytes"} {
			if r := (&kgo.Record{Topic: topic, Value: value}); i >= 2 && strings.HasPrefix(topic, "refuse") {
				refused(r, kerr.PolicyViolation)
			} else {
				produce(t, connect(t, nodes, kgo.ProducerBatchCompression(kgo.NoCompression())), r)
			}
		}
	}
	proc.Eventually(t, func() error {
		starts, err := kadm.NewClient(client).ListStartOffsets(t.Context(), "drop", "drop-bytes")
		if a, b := starts["drop"][0].Offset, starts["drop-bytes"][0].Offset; err == nil && (a != 3 || b != 3) {
			return fmt.Errorf("they start at %d and %d", a, b)
		}
		return err
	})
}
