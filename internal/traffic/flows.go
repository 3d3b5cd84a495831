package traffic

import (
	"cmp"
	"slices"

	"github.com/millrace-io/millrace/internal/partition"
)

// MaxListed is the most flows in one answer. The busiest are kept.
const MaxListed = 2000

// Flow is a client's recent use of a topic.
type Flow struct {
	Client
	Path
	MessagesPerSecond float64 `json:"messagesPerSecond"`
	BytesPerSecond    float64 `json:"bytesPerSecond"`
}

// Flows returns those of a namespace, or unless topic is 0, of that topic in it.
func (m *Meter) Flows(namespace string, topic partition.TopicID) []Flow {
	var flows []Flow
	for client, a := range m.snapshot() {
		if client.Namespace != namespace {
			continue
		}
		client.Namespace = "" // as in another node's answer
		a.mu.Lock()
		for path, f := range a.flows {
			if topic != 0 && path.Topic != topic {
				continue
			}
			var sum Amount
			for _, amount := range f.recent {
				sum.Add(amount)
			}
			seconds := float64(max(1, min(f.age, rateSlots))) * Interval.Seconds()
			flows = append(flows, Flow{client, path, float64(sum.Messages) / seconds, float64(sum.Bytes) / seconds})
		}
		a.mu.Unlock()
	}
	return Merge(flows)
}

// Merge adds up the flows that have the same client and path, and returns the
// busiest first.
func Merge(flows []Flow) []Flow {
	var merged []Flow
	places := map[Flow]int{}
	for _, f := range flows {
		key := Flow{Client: f.Client, Path: f.Path}
		if _, seen := places[key]; !seen {
			places[key], merged = len(merged), append(merged, key)
		}
		merged[places[key]].MessagesPerSecond += f.MessagesPerSecond
		merged[places[key]].BytesPerSecond += f.BytesPerSecond
	}
	slices.SortFunc(merged, func(a, b Flow) int {
		return cmp.Or(cmp.Compare(b.MessagesPerSecond, a.MessagesPerSecond), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Name, b.Name))
	})
	return merged[:min(len(merged), MaxListed)]
}
