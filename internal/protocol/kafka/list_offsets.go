package kafka

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/partition"
)

// The timestamps that ask for something other than a time.
const (
	latest        = -1
	earliest      = -2
	earliestLocal = -4
	latestTiered  = -5
)

// searchLimit bounds a request's lookups by time, which read the disk.
const searchLimit = 30 * time.Second

var nowhere = partition.Position{Offset: -1, Timestamp: -1, Epoch: -1}

// ListOffsets, v1 to v10. The start and end carry the current leader epoch.
func (r *request) listOffsets(req *kmsg.ListOffsetsRequest) kmsg.Response {
	resp := kmsg.NewPtrListOffsetsResponse()
	lookup, leading := r.broker.Lookup(r.namespace), r.leading()
	defer leading.close()
	search, cancel := context.WithTimeout(r.ctx, searchLimit)
	defer cancel()
	for _, t := range req.Topics {
		topic, topicErr := r.dataTopic(&lookup, topicRef{name: t.Topic})
		out := kmsg.ListOffsetsResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			var at partition.Position
			id, err := r.dataPartition(&lookup, topic, topicErr, p.Partition)
			if err == nil {
				at, err = r.listOffset(search, &leading, id, p, req.IsolationLevel != 0)
			}
			if err != nil || at.Offset < 0 {
				at = nowhere
			}
			out.Partitions = append(out.Partitions, kmsg.ListOffsetsResponseTopicPartition{
				Partition: p.Partition, ErrorCode: r.code(err), Timestamp: at.Timestamp, Offset: at.Offset, LeaderEpoch: at.Epoch,
			})
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

func (r *request) listOffset(search context.Context, leading *leading, id partition.ID, p kmsg.ListOffsetsRequestTopicPartition, committed bool) (partition.Position, error) {
	ctx, err := leading.begin(id, p.CurrentLeaderEpoch)
	if err != nil {
		return nowhere, err
	}
	bounds, err := r.broker.Bounds(ctx, id)
	leading.end(err)
	if committed {
		bounds.End = bounds.Stable
	}
	switch t := p.Timestamp; {
	case err != nil:
		return nowhere, err
	case t == latest:
		return partition.Position{Offset: bounds.End, Timestamp: -1, Epoch: bounds.Epoch}, nil
	case t == earliest, t == earliestLocal:
		return partition.Position{Offset: bounds.Start, Timestamp: -1, Epoch: bounds.Epoch}, nil
	case t == latestTiered:
		return nowhere, nil
	case t >= 0, t == partition.MaxTimestamp:
		at, err := r.broker.OffsetAt(search, id, t)
		if committed && at.Offset >= bounds.End {
			at = nowhere
		}
		return at, err
	}
	return nowhere, refuse(kerr.UnsupportedVersion, "unknown special timestamp")
}
