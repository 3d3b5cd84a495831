package main

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// share is a topic of one partition and a share group, in Kafka or Millrace.
type share struct {
	*load
	producer *kgo.Client
	stored   func(*kgo.Record, error)
}

func (l *load) kafkaClient(options ...kgo.Opt) (*kgo.Client, error) {
	const backOff = 50 * time.Millisecond
	return kgo.NewClient(append(options, kgo.SeedBrokers(l.address), kgo.DisableClientMetrics(),
		kgo.RetryBackoffFn(func(int) time.Duration { return backOff }), kgo.MetadataMinAge(backOff))...)
}

func openShare(ctx context.Context, l *load) (_ broker, err error) {
	s := &share{load: l, stored: func(_ *kgo.Record, err error) { l.confirm(err) }}
	s.producer, err = l.kafkaClient(kgo.DefaultProduceTopic(l.name), kgo.UnknownTopicRetries(-1), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(1_000_000), kgo.ProducerLinger(5*time.Millisecond), kgo.MaxBufferedRecords(2*maxUnconfirmed))
	if err != nil {
		return nil, err
	}
	settings := map[string]*string{}
	if l.synced {
		settings["flush.messages"] = new("1")
	}
	if _, err := kadm.NewClient(s.producer).CreateTopic(ctx, 1, 1, settings, l.name); err != nil {
		return nil, err
	}
	fromStart := kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: l.name,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
	}}}
	altered, err := fromStart.RequestWith(ctx, s.producer)
	if err != nil {
		return nil, err
	}
	return s, kerr.ErrorForCode(altered.Resources[0].ErrorCode)
}

func (s *share) publish(ctx context.Context, body []byte) error {
	s.producer.Produce(ctx, &kgo.Record{Value: body}, s.stored)
	return nil
}

func (s *share) consume(ctx context.Context) error {
	client, err := s.kafkaClient(kgo.ShareGroup(s.name), kgo.ConsumeTopics(s.name), kgo.ShareMaxRecords(prefetch), kgo.FetchMaxWait(100*time.Millisecond),
		kgo.ShareAckCallback(func(_ *kgo.Client, results kgo.ShareAckResults) {
			if err := results.Error(); err != nil && ctx.Err() == nil {
				s.fail(err)
			}
		}))
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		fetches.EachRecord(func(r *kgo.Record) { s.receive(r.Value) })
		client.MarkAcks(kgo.AckAccept)
	}
}

func (s *share) close() error {
	defer s.producer.Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	deleted, err := kadm.NewClient(s.producer).DeleteTopic(ctx, s.name)
	return cmp.Or(err, deleted.Err)
}
