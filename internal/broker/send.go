package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/message"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/record"
	"github.com/millrace-io/millrace/internal/rpc"
	"github.com/millrace-io/millrace/internal/tenure"
)

// AnyPartition has Send choose.
const AnyPartition = -1

// Sent is what became of one message.
type Sent struct {
	Partition int32
	// Offset is that of the original if the message is a Duplicate, and -1 on failure.
	Offset    int64
	Duplicate bool
	// Err is partition.ErrOutcomeUnknown if the message may have been stored.
	Err error
}

// Send publishes messages from any node, and waits until they are stored. With
// AnyPartition, a message goes where Kafka's clients would send its key, or else
// its id, and those with neither go to one partition together. Each partition gets
// its messages in order, and none after one has failed. If any of them expects an
// offset, they are stored all or none.
func (c *Caller) Send(ctx context.Context, topic *catalog.Topic, index int32, messages []message.Message) ([]Sent, error) {
	if err := c.checkTopic(access.Write, topic.ID); err != nil {
		return nil, err
	}
	if index < AnyPartition || index >= topic.Partitions {
		return nil, fmt.Errorf("%w: topic %s has %d, so none is numbered %d", ErrUnknownPartition, ShortName(topic), topic.Partitions, index)
	}
	if err := cmp.Or(c.admitMessages(messages...), c.account.MayStore()); err != nil {
		return nil, err
	}
	began := time.Now()
	sent, places := make([]Sent, len(messages)), map[int32][]int{}
	hasher, fallback := kgo.StickyKeyPartitioner(nil).ForTopic(""), rand.Int32N(topic.Partitions)
	for i, m := range messages {
		to, key := index, m.Key
		if key == nil && m.ID != "" {
			key = []byte(m.ID)
		}
		if to == AnyPartition && key != nil {
			to = int32(hasher.Partition(&kgo.Record{Key: key}, int(topic.Partitions)))
		} else if to == AnyPartition {
			to = fallback
		}
		sent[i], places[to] = Sent{Partition: to, Offset: -1}, append(places[to], i)
	}
	var sending errgroup.Group
	sending.SetLimit(maxPeerCalls)
	for to, place := range places {
		sending.Go(func() error {
			c.broker.sendInOrder(ctx, topic, topic.Partition(to), messages, place, sent)
			return nil
		})
	}
	err := sending.Wait()
	c.countSent(topic.ID, messages, sent, began)
	return sent, err
}

// sendInOrder sends the messages at place, a batch at a time.
func (b *Broker) sendInOrder(ctx context.Context, topic *catalog.Topic, id partition.ID, messages []message.Message, place []int, sent []Sent) {
	whole := slices.ContainsFunc(place, func(i int) bool { return messages[i].ExpectOffset != nil })
	var builder record.Builder
	for len(place) > 0 {
		n, roomBytes, now := 0, min(maxBatchBytes(topic), DefaultMaxBatchBytes)-record.HeaderBytes, time.Now().UnixMilli()
		for _, i := range place {
			if roomBytes -= mostBytes(messages[i]); roomBytes < 0 && n > 0 && !whole {
				break
			}
			messages[i].AppendTo(&builder, now)
			n++
		}
		stored, err := appendCall.at(ctx, b, id, appendRequest{id, builder.Batch()})
		if errors.Is(err, rpc.ErrUnreachable) {
			err = fmt.Errorf("%w: %w", partition.ErrOutcomeUnknown, err)
		}
		if err != nil {
			for k, i := range place {
				if sent[i].Err = err; k >= n {
					sent[i].Err = fmt.Errorf("it was not sent, since an earlier message failed: %w", err)
				}
			}
			return
		}
		for k, i := range place[:n] {
			if sent[i].Offset, sent[i].Duplicate = stored.Originals[int32(k)]; !sent[i].Duplicate {
				sent[i].Offset = stored.Offset + int64(k)
			}
		}
		place = place[n:]
	}
}

// mostBytes bounds a message's size in a batch.
func mostBytes(m message.Message) int {
	const recordOverhead, headerOverhead = 36, 10
	size := recordOverhead + len(m.Key) + len(m.Value)
	for _, h := range m.AllHeaders() {
		size += headerOverhead + len(h.Name) + len(h.Value)
	}
	return size
}

type appendRequest struct {
	ID    partition.ID `json:"id"`
	Batch []byte       `json:"batch"`
}

type appendReply struct {
	Offset int64 `json:"offset"`
	// Originals has the duplicates, by their place in the batch.
	Originals map[int32]int64 `json:"originals,omitempty"`
}

var appendCall = ownerCall[appendRequest, appendReply]{"broker.append", (*Broker).appendHere}

func (b *Broker) serveSends() {
	if b.config.Server == nil {
		return
	}
	for code, err := range map[string]error{
		"partition.disk-full": partition.ErrDiskFull, "partition.backlog": partition.ErrBacklog,
		"partition.unexpected-offset": partition.ErrUnexpectedOffset, "broker.too-large": ErrTooLarge,
		"record.invalid": record.ErrInvalid, "record.timestamp": record.ErrTimestamp,
	} {
		rpc.RegisterError(code, err)
	}
	appendCall.serve(b)
}

func (b *Broker) appendHere(ctx context.Context, r appendRequest) (appendReply, error) {
	if b.config.Catalog.TopicByID(r.ID.Topic) == nil {
		if err := b.sync(ctx); err != nil {
			return appendReply{}, err
		}
	}
	topic := b.config.Catalog.TopicByID(r.ID.Topic)
	if topic == nil {
		return appendReply{}, partition.ErrDeleted
	}
	var p Publication
	if err := p.Add(topic, r.ID, r.Batch); err != nil {
		return appendReply{}, err
	}
	finished := make(chan struct{})
	b.itself(namespaceOf(topic)).Publish(ctx, &p, false, func(bool) { close(finished) })
	select {
	case <-finished:
	case <-ctx.Done():
		return appendReply{}, fmt.Errorf("%w: %w", partition.ErrOutcomeUnknown, ctx.Err())
	}
	a := p.Results()[0]
	if errors.Is(a.Err, partition.ErrNotOwner) && !errors.Is(a.Err, partition.ErrOutcomeUnknown) {
		return appendReply{}, fmt.Errorf("%w (%w)", a.Err, tenure.ErrNotCoordinator) // which is followed
	}
	reply := appendReply{Offset: a.Offset, Originals: map[int32]int64{}}
	for _, id := range cmp.Or(a.Demands, &partition.Demands{}).IDs {
		if id.Original >= 0 {
			reply.Originals[id.Index] = id.Original
		}
	}
	return reply, a.Err
}
