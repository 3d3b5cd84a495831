package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/broker"
)

const (
	defaultServer    = "127.0.0.1:" + api.DefaultPort
	defaultNamespace = broker.DefaultNamespace
	// defaultPatience outlasts a failover.
	defaultPatience = 30 * time.Second
	retryInterval   = 100 * time.Millisecond
)

// client returns a client for the server, login and namespace that the flags,
// variables and context name.
func (a *app) client() (*api.Client, error) {
	p, err := a.profile()
	if err != nil {
		return nil, err
	}
	client, err := a.clientOf(a.ctx, &p)
	if err == nil && p.Namespace == "" && p.logsIn() {
		var session api.Session
		if session, err = client.Session(a.ctx); err == nil && session.User != nil {
			client, err = api.NewClientAs(p.Server, session.User.Namespace, client.Login())
		}
	}
	if err != nil {
		return nil, err
	}
	a.namespace = client.Namespace()
	return client, nil
}

func (a *app) clientOf(ctx context.Context, p *profile) (*api.Client, error) {
	login, err := a.login(ctx, p)
	if err != nil {
		return nil, err
	}
	client, err := api.NewClientAs(p.Server, cmp.Or(p.Namespace, defaultNamespace), login)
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
