package kafka

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/partition"
)

// The timestamps that ask for something other than a time.
const (
	latest         = -1
	earliest       = -2
	earliestLocal  = -4
	latestTiered   = -5
	earliestUnsent = -6 // to remote storage
)

// specialFrom gives the version that introduced each of them.
var specialFrom = map[int64]int16{latest: 1, earliest: 1, partition.MaxTimestamp: 7, earliestLocal: 8, latestTiered: 9, earliestUnsent: 11}

var errSpecialTimestamp = refuse(kerr.UnsupportedVersion, "this version has no such special timestamp")

// searchLimit bounds a request's lookups by time, which read the disk.
const searchLimit = 30 * time.Second

var nowhere = partition.Position{Offset: -1, Timestamp: -1, Epoch: -1}

// ListOffsets, v1 to v11. The start and end carry the current leader epoch.
func (r *request) listOffsets(req *kmsg.ListOffsetsRequest) kmsg.Response {
	resp := kmsg.NewPtrListOffsetsResponse()
	lookup, leading := r.caller.Lookup(access.Describe), r.leading()
	defer leading.close()
	search, cancel := context.WithTimeout(r.ctx, searchLimit)
	defer cancel()
	type place struct {
		topic string
		index int32
	}
	named := map[place]int{}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			named[place{t.Topic, p.Partition}]++
		}
	}
	for _, t := range req.Topics {
		topic, topicErr := r.dataTopic(&lookup, topicRef{name: t.Topic})
		out := kmsg.ListOffsetsResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			var at partition.Position
			id, err := r.dataPartition(&lookup, topic, topicErr, p.Partition)
			here := place{t.Topic, p.Partition}
			switch from, special := specialFrom[p.Timestamp]; {
			case named[here] == 0: // it has been refused already
				continue
			case named[here] > 1:
				err, named[here] = errRepeated, 0
			case p.Timestamp < 0 && (!special || r.version < from):
				err = errSpecialTimestamp
			case err == nil:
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
	bounds, err := r.caller.BoundsProved(ctx, id, &leading.proofs)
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
	case t == latestTiered, t == earliestUnsent:
		return nowhere, nil
	}
	at, err := r.caller.OffsetAt(search, id, p.Timestamp)
	if committed && at.Offset >= bounds.End {
		at = nowhere
	}
	return at, err
}
