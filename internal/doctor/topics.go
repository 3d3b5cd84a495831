package doctor

import (
	"context"
	"slices"

	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
)

// pagePartitions is about how many are asked for their bounds at once.
const pagePartitions = 2000

// examineTopics weighs topics, and looks for hanging transactions in them.
func (n *namespace) examineTopics(ctx context.Context) {
	page, err := n.caller.FindTopics(ctx, broker.TopicQuery{Prefix: n.Prefix, Limit: max(1, n.topicsLeft)})
	if err != nil {
		n.skip("the topics: %v.", err)
		return
	}
	rest := page.Topics
	for len(rest) > 0 && n.topicsLeft > 0 && ctx.Err() == nil {
		var ids []partition.ID
		count := 0
		for ; count < len(rest) && len(ids) < pagePartitions; count++ {
			for index := range rest[count].Partitions {
				ids = append(ids, rest[count].Partition(index))
			}
		}
		bounds, errs := n.caller.BoundsAnywhere(ctx, ids)
		for _, topic := range rest[:count] {
			n.examineTopic(ctx, topic, bounds[:topic.Partitions], errs[:topic.Partitions])
			bounds, errs = bounds[topic.Partitions:], errs[topic.Partitions:]
		}
		rest, n.topicsLeft = rest[count:], n.topicsLeft-len(ids)
	}
	if from := page.Next; len(rest) > 0 || from != "" {
		if len(rest) > 0 {
			from = rest[0].ShortName()
		}
		n.skip("the topics from %s on, for their size and for hanging transactions. %s", from, narrowAdvice)
	}
}

func (n *namespace) examineTopic(ctx context.Context, topic *catalog.Topic, bounds []partition.Bounds, errs []error) {
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		n.skip("topic %s, whose partition %d did not answer: %v.", topic.ShortName(), i, errs[i])
		return
	}
	n.examined.Topics++
	h, unexplained := holding{in: n, topic: topic}, false
	for index, b := range bounds {
		h.bytes, h.mostBytes = h.bytes+b.Bytes, max(h.mostBytes, b.Bytes)
		unexplained = unexplained || b.Stable < b.End && n.heldLong(ctx, topic, int32(index), b.Stable)
	}
	if topic.Class.Durability != catalog.Memory {
		n.weigh(h)
	}
	if unexplained {
		n.findHanging(ctx, topic, bounds)
	}
}
