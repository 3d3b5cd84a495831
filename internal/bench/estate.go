package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// estate is the topics and groups that this run created, and so may delete.
type estate struct {
	topics, groups []string
	admin          *kadm.Client
	patience       time.Duration
}

func newEstate(cfg Config) (*estate, error) {
	client, err := cfg.newClient()
	if err != nil {
		return nil, err
	}
	return &estate{admin: kadm.NewClient(client), patience: cfg.Patience}, nil
}

func randomName() string { return "millrace-bench-" + strings.ToLower(rand.Text()[:10]) }

func (e *estate) createTopics(ctx context.Context, cfg Config) error {
	probe, cancel := context.WithTimeout(ctx, e.patience)
	defer cancel()
	if _, err := e.admin.BrokerMetadata(probe); err != nil {
		return fmt.Errorf("no Kafka listener answers at %s: %w", strings.Join(cfg.Brokers, ", "), err)
	}
	base := cmp.Or(cfg.Topic, randomName())
	for i := range cfg.topics() {
		name := base
		if cfg.Topics > 1 {
			name = fmt.Sprintf("%s-%d", base, i)
		}
		if err := cmp.Or(e.createTopic(ctx, cfg, name), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (e *estate) createTopic(ctx context.Context, cfg Config, name string) error {
	settings := make(map[string]*string, len(cfg.TopicConfig))
	for key, value := range cfg.TopicConfig {
		settings[key] = &value
	}
	// An interrupt must not leave us unsure whether the topic is ours.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), e.patience)
	defer cancel()
	response, err := e.admin.CreateTopic(ctx, cfg.Partitions, cmp.Or(cfg.Replicas, -1), settings, name)
	switch {
	case errors.Is(err, kerr.TopicAlreadyExists):
		return fmt.Errorf("topic %q exists already, and a benchmark uses only a topic that it creates: choose another name", name)
	case err != nil && response.ErrMessage != "":
		return fmt.Errorf("create topic %q: %s: %w", name, response.ErrMessage, err)
	case err != nil:
		return fmt.Errorf("create topic %q: %w", name, err)
	}
	e.topics = append(e.topics, name)
	return nil
}

func (e *estate) newGroup() string {
	e.groups = append(e.groups, randomName())
	return e.groups[len(e.groups)-1]
}

// await repeats check until it is done.
func (e *estate) await(ctx context.Context, what string, check func(context.Context) (done bool, err error)) error {
	ctx, cancel := context.WithTimeout(ctx, e.patience)
	defer cancel()
	for {
		done, err := check(ctx)
		if done && err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w", what, cmp.Or(err, ctx.Err()))
		case <-time.After(backOff):
		}
	}
}

// awaitLeaders returns once every partition is served, so that creating them is
// no part of what is measured.
func (e *estate) awaitLeaders(ctx context.Context, cfg Config) error {
	return e.await(ctx, fmt.Sprintf("the partitions of topic %q", e.topics[0]), func(ctx context.Context) (bool, error) {
		ends, err := e.admin.ListEndOffsets(ctx, e.topics...)
		served := 0
		ends.Each(func(kadm.ListedOffset) { served++ })
		return served == len(e.topics)*int(cfg.Partitions), cmp.Or(err, ends.Error())
	})
}

// awaitGroups returns once every member has its partitions, since a rebalance
// under load would repeat messages.
func (e *estate) awaitGroups(ctx context.Context, w Workload) error {
	if len(e.groups) == 0 {
		return nil
	}
	return e.await(ctx, "the consumer groups to form", func(ctx context.Context) (bool, error) {
		groups, err := e.admin.DescribeGroups(ctx, e.groups...)
		formed := 0
		for _, g := range groups {
			if g.State == "Stable" && len(g.Members) == max(1, w.Members) {
				formed++
			}
		}
		return formed == len(e.groups), cmp.Or(err, groups.Error())
	})
}

func (e *estate) close(ctx context.Context, keepTopics bool) (failure error) {
	defer e.admin.Close()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), e.patience)
	defer cancel()
	if len(e.groups) > 0 {
		deleted, err := e.admin.DeleteGroups(ctx, e.groups...)
		for _, d := range deleted {
			if !errors.Is(d.Err, kerr.GroupIDNotFound) {
				err = cmp.Or(err, d.Err)
			}
		}
		if err != nil {
			failure = fmt.Errorf("groups such as %q are left behind: %w", e.groups[0], err)
		}
	}
	if len(e.topics) > 0 && !keepTopics {
		if deleted, err := e.admin.DeleteTopics(ctx, e.topics...); cmp.Or(err, deleted.Error()) != nil {
			return fmt.Errorf("topic %q is left behind: %w", e.topics[0], cmp.Or(err, deleted.Error()))
		}
	}
	return failure
}
