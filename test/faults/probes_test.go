//go:build root && linux

package faults

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/millrace-io/millrace/internal/record"
)

// A probe sends single requests to one node, about every partition, whoever
// leads them, and never retries. So a deposed leader goes on being asked, and the
// history says which node answered.
type probe struct {
	*run
	node   int
	broker *kgo.Broker
}

const (
	probeInterval = 50 * time.Millisecond
	probeTimeout  = time.Second
	// probeGroup has no members. Its offsets are a counter.
	probeGroup = "counter"
)

func (r *run) newProbe(node int) probe {
	// These versions name topics, where later ones use ids.
	client := r.newClient(kgo.SeedBrokers(kafkaAddress(node)), kgo.MaxVersions(kversion.V2_8_0()))
	return probe{r, node, client.SeedBrokers()[0]}
}

// ask returns nil if no answer came.
func (p probe) ask(request kmsg.Request) (kmsg.Response, Span) {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	sent := p.now()
	response, err := p.broker.Request(ctx, request)
	if err != nil {
		response = nil
	}
	return response, Span{sent, p.now()}
}

func (p probe) write(ctx context.Context) {
	for number := int64(0); pause(ctx, probeInterval); {
		var writes [partitions]Write
		asked := kmsg.ProduceRequestTopic{Topic: plainTopic}
		for partition := range int32(partitions) {
			m := Message{int32(100 + p.node), number}
			number++
			writes[partition] = Write{Message: m, Place: Place{partition, -1}, Node: p.node}
			asked.Partitions = append(asked.Partitions, kmsg.ProduceRequestTopicPartition{Partition: partition, Records: batchOf(payload(m))})
		}
		response, span := p.ask(&kmsg.ProduceRequest{Acks: -1, TimeoutMillis: int32(probeTimeout.Milliseconds()), Topics: []kmsg.ProduceRequestTopic{asked}})
		if response, ok := response.(*kmsg.ProduceResponse); ok {
			for _, t := range response.Topics {
				for _, answer := range t.Partitions {
					writes[answer.Partition].Offset, writes[answer.Partition].Acknowledged = answer.BaseOffset, answer.ErrorCode == 0
				}
			}
		}
		for _, w := range writes {
			w.Span = span
			p.wrote(w)
		}
	}
}

func batchOf(value []byte) []byte {
	body := (&kmsg.Record{Value: value}).AppendTo(nil)[1:] // less its length, one byte for zero
	records := append(binary.AppendVarint(nil, int64(len(body))), body...)
	now := time.Now().UnixMilli()
	batch := kmsg.RecordBatch{
		Length: int32(record.HeaderBytes - 12 + len(records)), PartitionLeaderEpoch: -1, Magic: 2, FirstTimestamp: now, MaxTimestamp: now,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: 1, Records: records,
	}
	batch.CRC = int32(crc32.Checksum(batch.AppendTo(nil)[record.ChecksummedFrom:], crc32.MakeTable(crc32.Castagnoli)))
	return batch.AppendTo(nil)
}

func (p probe) watchEnds(ctx context.Context) {
	asked := kmsg.ListOffsetsRequestTopic{Topic: plainTopic}
	for partition := range int32(partitions) {
		asked.Partitions = append(asked.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: partition, CurrentLeaderEpoch: -1, Timestamp: -1})
	}
	for pause(ctx, probeInterval) {
		response, span := p.ask(&kmsg.ListOffsetsRequest{ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{asked}})
		if response, ok := response.(*kmsg.ListOffsetsResponse); ok {
			for _, t := range response.Topics {
				for _, answer := range t.Partitions {
					if answer.ErrorCode == 0 {
						p.with(func(h *History) {
							h.Ends = append(h.Ends, Answer{Place{answer.Partition, answer.Offset}, span, p.node})
						})
					}
				}
			}
		}
	}
}

func (p probe) watchCommitted(ctx context.Context) {
	asked := kmsg.OffsetFetchRequestTopic{Topic: plainTopic}
	for partition := range int32(partitions) {
		asked.Partitions = append(asked.Partitions, partition)
	}
	for pause(ctx, probeInterval) {
		response, span := p.ask(&kmsg.OffsetFetchRequest{Group: probeGroup, Topics: []kmsg.OffsetFetchRequestTopic{asked}})
		if response, ok := response.(*kmsg.OffsetFetchResponse); ok && response.ErrorCode == 0 {
			for _, t := range response.Topics {
				for _, answer := range t.Partitions {
					if answer.ErrorCode == 0 {
						p.with(func(h *History) {
							h.Committed = append(h.Committed, Answer{Place{answer.Partition, answer.Offset}, span, p.node})
						})
					}
				}
			}
		}
	}
}

// commitUpward commits a rising counter, at one node until that one fails.
func commitUpward(ctx context.Context, probes []probe) {
	turn := 0
	for offset := int64(1); pause(ctx, probeInterval); offset++ {
		if !probes[turn%len(probes)].commit(offset) {
			turn++
		}
	}
}

func (p probe) commit(offset int64) (acknowledged bool) {
	asked := kmsg.OffsetCommitRequestTopic{Topic: plainTopic}
	for partition := range int32(partitions) {
		asked.Partitions = append(asked.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: partition, Offset: offset, LeaderEpoch: -1})
	}
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.Topics = probeGroup, []kmsg.OffsetCommitRequestTopic{asked}
	response, span := p.ask(request)
	var stored [partitions]bool
	if response, ok := response.(*kmsg.OffsetCommitResponse); ok {
		for _, t := range response.Topics {
			for _, answer := range t.Partitions {
				stored[answer.Partition] = answer.ErrorCode == 0
			}
		}
	}
	p.with(func(h *History) {
		for partition, ok := range stored {
			h.Commits = append(h.Commits, Commit{Place{int32(partition), offset}, span, ok, response == nil})
		}
	})
	return stored[0]
}
