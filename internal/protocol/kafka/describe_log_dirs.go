package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/partition"
)

// logDir stands for all of a node's disks, since no partition belongs to one.
const logDir = "/ledgers"

// DescribeLogDirs, v0 to v5. A node lists the partitions of which Metadata calls
// it a replica, each with the size of the batches that it keeps. One whose leader
// does not answer is left out.
func (r *request) describeLogDirs(req *kmsg.DescribeLogDirsRequest) kmsg.Response {
	if err := r.caller.CheckHere(access.Describe); err != nil {
		return &kmsg.DescribeLogDirsResponse{ErrorCode: r.code(err)}
	}
	resp := kmsg.NewPtrDescribeLogDirsResponse()
	dir := kmsg.DescribeLogDirsResponseDir{Dir: logDir}
	dir.TotalBytes, dir.UsableBytes, dir.IsCordoned = r.operator.Room(r.caller)

	ids, names, err := r.partitionsHere(req.Topics)
	if resp.ErrorCode = r.code(err); err != nil {
		return resp
	}
	ctx, cancel := r.adminContext(alterTimeoutMillis)
	defer cancel()
	bounds, errs := r.caller.BoundsAnywhere(ctx, ids)
	for i, id := range ids {
		if errs[i] != nil {
			continue
		}
		if n := len(dir.Topics); n == 0 || dir.Topics[n-1].Topic != names[id.Topic] {
			dir.Topics = append(dir.Topics, kmsg.DescribeLogDirsResponseDirTopic{Topic: names[id.Topic]})
		}
		t := &dir.Topics[len(dir.Topics)-1]
		t.Partitions = append(t.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: id.Index, Size: bounds[i].Bytes})
	}
	resp.Dirs = append(resp.Dirs, dir)
	return resp
}

// partitionsHere returns, topic by topic, those of the partitions asked for that
// have a replica on this node. nil asks for all.
func (r *request) partitionsHere(asked []kmsg.DescribeLogDirsRequestTopic) (ids []partition.ID, names map[partition.TopicID]string, err error) {
	wanted := map[string][]int32{}
	for _, t := range asked {
		wanted[t.Topic] = append(wanted[t.Topic], t.Partitions...)
	}
	topics, err := r.allTopics()
	places, self := r.placement(), int32(r.broker.Self())
	names = map[partition.TopicID]string{}
	for topic := range topics {
		name := broker.ShortName(topic)
		indexes := wanted[name]
		if asked != nil && len(indexes) == 0 {
			continue
		}
		names[topic.ID] = name
		slices.Sort(indexes)
		for i := range topic.Partitions {
			if _, named := slices.BinarySearch(indexes, i); (named || asked == nil) && slices.Contains(places.of(topic, i).Replicas, self) {
				ids = append(ids, topic.Partition(i))
			}
		}
	}
	return ids, names, err
}
