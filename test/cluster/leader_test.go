package cluster

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/test/internal/proc"
)

func TestNodeThatDoesNotLeadAPartitionNamesTheOneThatDoes(t *testing.T) {
	t.Parallel()
	nodes := proc.Start(proc.NewCluster(t, 2)...)
	ids := awaitBrokers(t, nodes[0], proc.Seeds(nodes...)...)
	client := connect(t, proc.Seeds(nodes...), kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	createTopic(t, client, topic)
	if err := client.ProduceSync(patient(t), &kgo.Record{}).FirstErr(); err != nil {
		t.Fatal(err)
	}

	// The partition may move at any moment, so each attempt looks it up again.
	proc.Eventually(t, func() error {
		metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(patient(t), client)
		if err != nil {
			return err
		}
		known := metadata.Topics[0]
		leader := known.Partitions[0].Leader
		at := slices.Index(ids, leader)
		if at < 0 {
			return kerr.LeaderNotAvailable
		}
		fetch := kmsg.NewPtrFetchRequest()
		fetch.Topics = []kmsg.FetchRequestTopic{{Topic: topic, TopicID: known.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{{CurrentLeaderEpoch: -1, PartitionMaxBytes: 1000}}}}
		fetched, err := fetch.RequestWith(patient(t), client.Broker(int(leader)))
		if err != nil {
			return err
		}
		batch := fetched.Topics[0].Partitions[0].RecordBatches

		other := client.Broker(int(ids[1-at]))
		if fetched, err = fetch.RequestWith(patient(t), other); err != nil {
			return err
		}
		produce := kmsg.NewPtrProduceRequest()
		produce.Topics = []kmsg.ProduceRequestTopic{{Topic: topic, TopicID: known.TopicID, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}}}
		produced, err := produce.RequestWith(patient(t), other)
		if err != nil {
			return err
		}
		f, p, node := fetched.Topics[0].Partitions[0], produced.Topics[0].Partitions[0], metadata.Brokers[at]
		want := fmt.Sprint(kerr.NotLeaderForPartition.Code, leader, known.Partitions[0].LeaderEpoch, []kmsg.MetadataResponseBroker{node})
		for _, got := range []string{
			fmt.Sprint(f.ErrorCode, f.CurrentLeader.LeaderID, f.CurrentLeader.LeaderEpoch, fetched.Brokers),
			fmt.Sprint(p.ErrorCode, p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch, produced.Brokers),
		} {
			if got != want {
				return fmt.Errorf("got %s, want %s", got, want)
			}
		}
		return nil
	})
}
