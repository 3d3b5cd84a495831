package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/broker"
)

const (
	defaultServer = "127.0.0.1:" + api.DefaultPort
	// defaultPatience outlasts a failover.
	defaultPatience = 30 * time.Second
	retryInterval   = 100 * time.Millisecond
	// maxFrameBytes holds the largest batch that a topic can allow.
	maxFrameBytes = broker.MaxBatchBytes + 1<<20
)

// client returns a client for the server and namespace that the flags name.
func (a *app) client() (*api.Client, error) {
	client, err := api.NewClient(a.server, a.namespace)
	if err != nil {
		return nil, usageError{err}
	}
	return client, nil
}

// withClient makes a command's RunE of a function that calls the server.
func (a *app) withClient(run func(ctx context.Context, client *api.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		client, err := a.client()
		if err != nil {
			return err
		}
		return run(cmd.Context(), client, args)
	}
}

// kafkaAddresses asks a node where the cluster speaks Kafka.
func kafkaAddresses(ctx context.Context, client *api.Client) ([]string, error) {
	server, err := client.Server(ctx)
	if err == nil && len(server.Kafka) == 0 {
		err = errors.New("no running node has a Kafka listener, which messages travel through")
	}
	return server.Kafka, err
}

// dialKafka returns a client that has reached one of addresses.
func dialKafka(ctx context.Context, addresses []string, options ...kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(addresses...),
		kgo.ClientID("millrace-cli"),
		kgo.DisableClientMetrics(),
		kgo.BrokerMaxReadBytes(maxFrameBytes),
		kgo.BrokerMaxWriteBytes(maxFrameBytes),
		kgo.MetadataMinAge(retryInterval),
		kgo.RetryBackoffFn(func(failures int) time.Duration { return time.Duration(min(failures, 10)) * retryInterval }),
	}, options...)...)
	if err != nil {
		return nil, err
	}
	if err := client.Ping(ctx); err != nil {
		client.Close()
		return nil, fmt.Errorf("the server advertises Kafka at %s, which does not answer from here (see its --advertise): %w", strings.Join(addresses, ", "), err)
	}
	return client, nil
}

func addTimeoutFlag(cmd *cobra.Command, timeout *time.Duration) {
	cmd.Flags().DurationVar(timeout, "timeout", defaultPatience, "how long to keep trying while the cluster does not answer")
}

// findTopic returns the topic of that name, or else that of the queue of that name.
func findTopic(ctx context.Context, client *api.Client, name string) (api.Topic, error) {
	topic, err := client.Topic(ctx, name)
	if api.HasCode(err, api.UnknownTopic) {
		if queue, missing := client.Topic(ctx, broker.QueuePrefix+name); missing == nil {
			return queue, nil
		}
	}
	return topic, err
}

func checkPartitions(topic api.Topic, partitions ...int32) error {
	for _, p := range partitions {
		if p < 0 || p >= topic.Partitions {
			return fmt.Errorf("topic %s has no partition %d: its last is %d", topic.Name, p, topic.Partitions-1)
		}
	}
	return nil
}
