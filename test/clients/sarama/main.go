// Command sarama drives the sarama client. ../clients.py describes the arguments and the output.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
)

func main() {
	sarama.Logger = log.Default()
	verb, brokers, first, rest := os.Args[1], strings.Split(os.Args[2], ","), os.Args[3], os.Args[4:]
	switch verb {
	case "produce":
		for _, file := range rest {
			produce(brokers, first, file)
		}
	case "consume":
		consume(brokers, first, rest)
	case "admin":
		admin(brokers, first)
	case "transact":
		transact(brokers, first, rest[0])
	default:
		log.Fatalf("unknown verb %s", verb)
	}
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// newConfig keeps sarama's default protocol version, as most of its users do.
func newConfig() *sarama.Config {
	config := sarama.NewConfig()
	config.Net.MaxOpenRequests = 1
	config.Producer.Idempotent = true
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Return.Successes = true
	config.Consumer.IsolationLevel = sarama.ReadCommitted
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Return.Errors = true
	return config
}

func newMessage(topic, codec, line string) *sarama.ProducerMessage {
	key, value, hasValue := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
	message := &sarama.ProducerMessage{
		Topic:   topic,
		Key:     sarama.StringEncoder(key),
		Headers: []sarama.RecordHeader{{Key: []byte("codec"), Value: []byte(codec)}},
	}
	if hasValue {
		message.Value = sarama.StringEncoder(value)
	}
	return message
}

func produce(brokers []string, topic, file string) {
	codec := filepath.Base(file)
	config := newConfig()
	check(config.Producer.Compression.UnmarshalText([]byte(codec)))
	producer := must(sarama.NewSyncProducer(brokers, config))
	var messages []*sarama.ProducerMessage
	for line := range strings.Lines(string(must(os.ReadFile(file)))) {
		messages = append(messages, newMessage(topic, codec, line))
	}
	check(producer.SendMessages(messages))
	check(producer.Close())
}

// printer ends the session a little after the last record expected. In that time
// sarama fetches whatever follows it, and any error or further record shows.
type printer struct {
	left atomic.Int64
	stop func()
}

func (*printer) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (*printer) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (p *printer) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for m := range claim.Messages() {
		fmt.Printf("%s\t%d\t%d\t%s=%s\t%s\t%s\n", m.Topic, m.Partition, m.Offset, m.Headers[0].Key, m.Headers[0].Value, m.Key, m.Value)
		session.MarkMessage(m, "")
		if p.left.Add(-1) == 0 {
			time.AfterFunc(500*time.Millisecond, p.stop)
		}
	}
	return nil
}

func consume(brokers []string, name string, topics []string) {
	group := must(sarama.NewConsumerGroup(brokers, name, newConfig()))
	go func() { check(<-group.Errors()) }()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	p := &printer{stop: stop}
	p.left.Store(must(strconv.ParseInt(os.Getenv("EXPECTED_RECORDS"), 10, 64)))
	for ctx.Err() == nil {
		check(group.Consume(ctx, topics, p))
	}
	check(group.Close())
}

func admin(brokers []string, topic string) {
	client := must(sarama.NewClusterAdmin(brokers, newConfig()))
	doomed := topic + "-deleted"
	before, after := "1000000", "2000000"
	check(client.CreateTopic(topic, &sarama.TopicDetail{
		NumPartitions: 2, ReplicationFactor: 3, ConfigEntries: map[string]*string{"retention.ms": &before},
	}, false))
	check(client.CreateTopic(doomed, &sarama.TopicDetail{NumPartitions: 1, ReplicationFactor: 3}, false))
	check(client.CreatePartitions(topic, 3, nil, false))
	check(client.IncrementalAlterConfig(sarama.TopicResource, topic, map[string]sarama.IncrementalAlterConfigsEntry{
		"retention.ms": {Operation: sarama.IncrementalAlterConfigsOperationSet, Value: &after},
	}, false))
	check(client.DeleteTopic(doomed))
	for {
		topics := must(client.ListTopics())
		retention := *cmp.Or(topics[topic].ConfigEntries["retention.ms"], &before)
		if _, listed := topics[doomed]; !listed && retention != before {
			nodes, _, err := client.DescribeCluster()
			check(err)
			fmt.Println(len(nodes), topics[topic].NumPartitions, retention)
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	check(client.Close())
}

func transact(brokers []string, group, topic string) {
	config := newConfig()
	config.Producer.Transaction.ID = group
	config.Producer.Partitioner = sarama.NewManualPartitioner
	producer := must(sarama.NewSyncProducer(brokers, config))
	write := func(number int64) {
		check(producer.BeginTxn())
		for partition := range int32(3) {
			message := newMessage(topic, "none", fmt.Sprintf("key\t%d", number))
			message.Partition = partition
			check(producer.SendMessages([]*sarama.ProducerMessage{message}))
		}
		check(producer.AddOffsetsToTxn(map[string][]*sarama.PartitionOffsetMetadata{topic: {{Offset: number, LeaderEpoch: -1}}}, group))
	}
	write(1)
	check(producer.CommitTxn())
	write(2)
	check(producer.AbortTxn())
	write(3)
	check(producer.CommitTxn())
	write(4)
	successor := must(sarama.NewSyncProducer(brokers, config))
	err := producer.CommitTxn()
	if errors.Is(err, sarama.ErrProducerFenced) || errors.Is(err, sarama.ErrInvalidProducerEpoch) {
		fmt.Println("fenced")
	} else {
		fmt.Println(err)
	}
	check(successor.Close())
}
