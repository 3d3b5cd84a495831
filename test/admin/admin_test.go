package admin

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/test/internal/proc"
)

func TestAdministration(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.create("orders", 6, 3)
	for p := range int32(6) {
		c.produce("orders", p, strings.Repeat("x", 1000*int(p+1)))
	}
	c.run("replicas are as many as the topic asked for", replicasAreAsAsked)
	c.run("log dirs give real sizes", logDirsGiveRealSizes)
	c.run("deleted records are gone", deletedRecordsAreGone)
	c.run("pages cover every partition once", pagesCoverEverything)
	c.run("lists of settings are edited", listsAreEdited)
	c.run("a group's settings are kept", groupSettingsAreKept)
	c.run("internal topics are empty and read-only", internalTopicsAreReadOnly)
	c.run("what is not done is refused", whatIsNotDoneIsRefused)
	c.run("a node that is down shows", nodeThatIsDownShows)
}

// awaitReplicas waits until each partition has these numbers of replicas.
func (c cluster) awaitReplicas(topic string, all, inSync, offline int) {
	proc.Eventually(c, func() (err error) {
		_, partitions := c.metadata(topic)
		for _, p := range partitions {
			distinct := slices.Compact(slices.Sorted(slices.Values(p.Replicas)))
			err = cmp.Or(err, differs("replicas, in sync, offline", []int{len(distinct), len(p.ISR), len(p.OfflineReplicas)}, []int{all, inSync, offline}))
			err = cmp.Or(err, differs("first replica", p.Replicas[0], p.Leader))
		}
		return cmp.Or(err, differs("has partitions", len(partitions) > 0, true))
	})
}

func replicasAreAsAsked(c cluster) {
	c.awaitReplicas("orders", 3, 3, 0)
	c.create("pairs", 3, 2)
	c.awaitReplicas("pairs", 2, 2, 0)
}

func logDirsGiveRealSizes(c cluster) {
	c.produce("pairs", 0, "x")
	all, err := c.admin.DescribeAllLogDirs(c.patient(), nil)
	c.must(err)
	copies := map[string]int{}
	all.Each(func(dir kadm.DescribedLogDir) {
		c.must(dir.Err)
		dir.Topics.Each(func(p kadm.DescribedLogDirPartition) {
			copies[p.Topic]++
			if p.Topic == "orders" { // a batch's header, a record's framing, its key and its value
				c.equal("size", p.Size, 61+9+1+1000*(p.Partition+1))
			}
		})
	})
	c.equal("copies", []int{copies["orders"], copies["pairs"]}, []int{6 * 3, 3 * 2})
	resp, err := c.franz.Broker(1).Request(c.patient(), &kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: "orders", Partitions: []int32{4, 9}}}})
	c.must(err)
	dir := resp.(*kmsg.DescribeLogDirsResponse).Dirs[0]
	c.equal("only what was asked for", []int{len(dir.Topics), len(dir.Topics[0].Partitions), int(dir.Topics[0].Partitions[0].Partition)}, "[1 1 4]")
	c.equal("space", 0 < dir.UsableBytes && dir.UsableBytes < dir.TotalBytes, true)
}

func deletedRecordsAreGone(c cluster) {
	c.create("trimmed", 1, 3)
	c.create("table", 1, 3, "cleanup.policy=compact")
	for _, value := range []string{"a", "b", "c"} {
		c.produce("trimmed", 0, value)
	}
	trim := func(topic string, offset int64) []any {
		deleted, err := c.admin.DeleteRecords(c.patient(), kadm.OffsetsList{{Topic: topic, At: offset}}.Offsets())
		c.must(err)
		return []any{deleted[topic][0].LowWatermark, deleted[topic][0].Err}
	}
	c.equal("past the end", trim("trimmed", 4), []any{-1, kerr.OffsetOutOfRange})
	c.equal("within", trim("trimmed", 2), []any{2, nil})
	c.equal("backwards", trim("trimmed", 1), []any{2, nil})
	first := c.connect(kgo.ConsumeTopics("trimmed")).PollFetches(c.patient())
	c.must(first.Err())
	c.equal("first left", string(first.Records()[0].Value), "c")
	c.equal("everything", trim("trimmed", -1), []any{3, nil})
	c.produce("table", 0, "a")
	c.equal("compacted", trim("table", 1), []any{-1, kerr.PolicyViolation})
}

func pagesCoverEverything(c cluster) {
	var want, got []string
	for _, t := range ask[*kmsg.MetadataResponse](c, kmsg.NewPtrMetadataRequest()).Topics {
		for _, p := range t.Partitions {
			want = append(want, fmt.Sprintf("%s %02d %v", *t.Topic, p.Partition, t.IsInternal))
		}
	}
	req := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 8}
	for {
		page, before := ask[*kmsg.DescribeTopicPartitionsResponse](c, req), len(got)
		for _, t := range page.Topics {
			for _, p := range t.Partitions {
				got = append(got, fmt.Sprintf("%s %02d %v", *t.Topic, p.Partition, t.IsInternal))
			}
		}
		if page.NextCursor == nil {
			break
		}
		c.equal("partitions in a page", len(got)-before, 8)
		req.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: page.NextCursor.Topic, Partition: page.NextCursor.Partition}
	}
	c.equal("partitions", got, slices.Sorted(slices.Values(want)))
}

// alter changes one setting, and returns the error or else its new value.
func (c cluster) alter(kind kmsg.ConfigResourceType, name, setting string, op kmsg.IncrementalAlterConfigOp, value string) any {
	altered := ask[*kmsg.IncrementalAlterConfigsResponse](c, &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kind, ResourceName: name, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: setting, Op: op, Value: &value}},
	}}})
	if err := kerr.ErrorForCode(altered.Resources[0].ErrorCode); err != nil {
		return err
	}
	described := ask[*kmsg.DescribeConfigsResponse](c, &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kind, ResourceName: name, ConfigNames: []string{setting},
	}}})
	for _, config := range described.Resources[0].Configs {
		return *config.Value
	}
	return nil
}

const set, unset, add, subtract = 0, 1, 2, 3

func listsAreEdited(c cluster) {
	const topic, policy = kmsg.ConfigResourceTypeTopic, "cleanup.policy"
	c.create("edited", 1, 3)
	c.equal("append to the default", c.alter(topic, "edited", policy, add, "compact"), "delete,compact")
	c.equal("again", c.alter(topic, "edited", policy, add, " compact"), "delete,compact")
	c.equal("a bad item", c.alter(topic, "edited", policy, add, "shred"), kerr.InvalidConfig)
	c.equal("subtract", c.alter(topic, "edited", policy, subtract, "delete"), "compact")
	c.equal("not a list", c.alter(topic, "edited", "retention.ms", add, "1"), kerr.InvalidConfig)
	c.equal("unset what is unknown", c.alter(topic, "edited", "message.format.version", unset, ""), nil)
}

func groupSettingsAreKept(c cluster) {
	const group, session = kmsg.ConfigResourceTypeGroupConfig, "consumer.session.timeout.ms"
	configured := func(kind kmsg.ConfigResourceType) (names []string) {
		for _, r := range ask[*kmsg.ListConfigResourcesResponse](c, &kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{int8(kind)}}).ConfigResources {
			names = append(names, r.Name)
		}
		return names
	}
	c.equal("set", c.alter(group, "billing", session, set, "50000"), "50000")
	c.equal("a bad value", c.alter(group, "billing", session, set, "soon"), kerr.InvalidConfig)
	c.equal("groups", configured(group), "[billing]")
	c.equal("brokers", configured(kmsg.ConfigResourceTypeBroker), "[1 2 3]")
	c.equal("unset", c.alter(group, "billing", session, unset, ""), "45000")
	c.equal("groups", configured(group), "[]")
}

func internalTopicsAreReadOnly(c cluster) {
	c.must(c.admin.CommitAllOffsets(c.patient(), "readers", kadm.OffsetsList{{Topic: "orders", At: 1}}.Offsets()))
	topics, err := c.admin.ListTopicsWithInternal(c.patient())
	c.must(err)
	for _, name := range []string{"__consumer_offsets", "__transaction_state"} {
		c.equal("internal", topics[name].IsInternal, true)
		c.equal("produce", c.franz.ProduceSync(c.patient(), &kgo.Record{Topic: name}).FirstErr(), kerr.InvalidTopicException)
		_, err := c.admin.DeleteTopic(c.patient(), name)
		c.equal("delete", errors.Is(err, kerr.InvalidTopicException), true)
		_, err = c.admin.CreateTopic(c.patient(), 1, 3, nil, name)
		c.equal("create", errors.Is(err, kerr.TopicAlreadyExists), true)
		c.equal("alter", c.alter(kmsg.ConfigResourceTypeTopic, name, "retention.ms", set, "1"), kerr.InvalidTopicException)
		ends, err := c.admin.ListEndOffsets(c.patient(), name)
		c.must(cmp.Or(err, ends.Error()))
		c.equal("partitions", len(ends[name]), 64)
		ends.Each(func(end kadm.ListedOffset) { c.equal("end", end.Offset, 0) })
	}
}

func whatIsNotDoneIsRefused(c cluster) {
	refused := func(what string, code int16, message *string, want error) {
		c.Helper()
		c.equal(what, []any{kerr.ErrorForCode(code), message != nil && *message != ""}, []any{want, true})
	}
	elected := ask[*kmsg.ElectLeadersResponse](c, &kmsg.ElectLeadersRequest{Topics: []kmsg.ElectLeadersRequestTopic{{Topic: "orders", Partitions: []int32{0, 6}}}})
	for i, want := range []error{kerr.ElectionNotNeeded, kerr.UnknownTopicOrPartition} {
		refused("elect", elected.Topics[0].Partitions[i].ErrorCode, elected.Topics[0].Partitions[i].ErrorMessage, want)
	}
	moved := ask[*kmsg.AlterPartitionAssignmentsResponse](c, &kmsg.AlterPartitionAssignmentsRequest{Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{
		Topic: "orders", Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: []int32{3, 2, 1}}, {Partition: 1}},
	}}})
	for i, want := range []error{kerr.InvalidReplicaAssignment, kerr.NoReassignmentInProgress} {
		refused("reassign", moved.Topics[0].Partitions[i].ErrorCode, moved.Topics[0].Partitions[i].ErrorMessage, want)
	}
	moving := ask[*kmsg.ListPartitionReassignmentsResponse](c, kmsg.NewPtrListPartitionReassignmentsRequest())
	c.equal("reassignments", []any{moving.ErrorCode, len(moving.Topics)}, "[0 0]")
	quota := ask[*kmsg.AlterClientQuotasResponse](c, &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "client-id"}}, Ops: []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: 1}},
	}}}).Entries[0]
	refused("quota", quota.ErrorCode, quota.ErrorMessage, kerr.InvalidRequest)
	quotas, err := c.admin.DescribeClientQuotas(c.patient(), false, nil)
	c.equal("quotas", []any{len(quotas), err}, "[0 <nil>]")
	acls := ask[*kmsg.DescribeACLsResponse](c, kmsg.NewPtrDescribeACLsRequest())
	refused("ACLs", acls.ErrorCode, acls.ErrorMessage, kerr.SecurityDisabled)
	c.equal("a broker's setting", c.alter(kmsg.ConfigResourceTypeBroker, "1", "num.partitions", set, "2"), kerr.InvalidRequest)
}

func (c cluster) quorum() kmsg.DescribeQuorumResponseTopicPartition {
	return ask[*kmsg.DescribeQuorumResponse](c, &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{{
		Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}},
	}}}).Topics[0].Partitions[0]
}

func nodeThatIsDownShows(c cluster) {
	var before kmsg.DescribeQuorumResponseTopicPartition
	proc.Eventually(c, func() error {
		before = c.quorum()
		return differs("quorum", []any{before.ErrorCode, len(before.CurrentVoters), before.HighWatermark > 0}, "[0 3 true]")
	})
	resp, _ := c.metadata("orders")
	b := resp.Brokers[slices.IndexFunc(resp.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == before.LeaderID })]
	victim := c.nodes[slices.Index(proc.Seeds(c.nodes...), fmt.Sprint(b.Host, ":", b.Port))]
	victim.Stop()

	c.awaitReplicas("orders", 3, 2, 1)
	proc.Eventually(c, func() error {
		after, silent := c.quorum(), []int32{}
		for _, v := range after.CurrentVoters {
			if v.LogEndOffset < 0 {
				silent = append(silent, v.ReplicaID)
			}
		}
		return differs("a later epoch, and silent voters", []any{after.LeaderEpoch > before.LeaderEpoch, silent}, []any{true, []int32{b.NodeID}})
	})
	for fenced, want := range map[bool]int{false: 2, true: 3} {
		proc.Eventually(c, func() (err error) {
			brokers := ask[*kmsg.DescribeClusterResponse](c, &kmsg.DescribeClusterRequest{EndpointType: 1, IncludeFencedBrokers: fenced}).Brokers
			for _, other := range brokers {
				err = cmp.Or(err, differs("fenced", other.IsFenced, other.NodeID == b.NodeID))
			}
			return cmp.Or(err, differs("brokers", len(brokers), want))
		})
	}
	victim.Start()
	c.awaitReplicas("orders", 3, 3, 0)
}
