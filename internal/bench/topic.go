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

// ownTopic is a topic that this run created, and so may delete.
type ownTopic struct {
	name     string
	admin    *kadm.Client
	patience time.Duration
}

func createTopic(ctx context.Context, cfg Config) (*ownTopic, error) {
	client, err := newClient(cfg.Brokers)
	if err != nil {
		return nil, err
	}
	t := &ownTopic{
		name:     cmp.Or(cfg.Topic, "millrace-bench-"+strings.ToLower(rand.Text()[:10])),
		admin:    kadm.NewClient(client),
		patience: cfg.Patience,
	}
	if err := t.create(ctx, cfg); err != nil {
		t.admin.Close()
		return nil, err
	}
	return t, nil
}

func (t *ownTopic) create(ctx context.Context, cfg Config) error {
	probe, cancel := context.WithTimeout(ctx, t.patience)
	defer cancel()
	if _, err := t.admin.BrokerMetadata(probe); err != nil {
		return fmt.Errorf("no Kafka listener answers at %s: %w", strings.Join(cfg.Brokers, ", "), err)
	}
	settings := make(map[string]*string, len(cfg.TopicConfig))
	for key, value := range cfg.TopicConfig {
		settings[key] = &value
	}
	// An interrupt must not leave us unsure whether the topic is ours.
	ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), t.patience)
	defer cancel()
	response, err := t.admin.CreateTopic(ctx, cfg.Partitions, cmp.Or(cfg.Replicas, -1), settings, t.name)
	switch {
	case errors.Is(err, kerr.TopicAlreadyExists):
		return fmt.Errorf("topic %q exists already, and a benchmark uses only a topic that it creates: choose another name", t.name)
	case err != nil && response.ErrMessage != "":
		return fmt.Errorf("create topic %q: %s: %w", t.name, response.ErrMessage, err)
	case err != nil:
		return fmt.Errorf("create topic %q: %w", t.name, err)
	}
	return nil
}

// awaitLeaders returns once every partition is served, so that creating them is
// no part of what is measured.
func (t *ownTopic) awaitLeaders(ctx context.Context, cfg Config) error {
	ctx, cancel := context.WithTimeout(ctx, t.patience)
	defer cancel()
	for {
		ends, err := t.admin.ListEndOffsets(ctx, t.name)
		if err = cmp.Or(err, ends.Error()); err == nil && len(ends[t.name]) == int(cfg.Partitions) {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for the partitions of topic %q: %w", t.name, cmp.Or(err, ctx.Err()))
		case <-time.After(backOff):
		}
	}
}

func (t *ownTopic) close(ctx context.Context, keep bool) error {
	defer t.admin.Close()
	if keep {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), t.patience)
	defer cancel()
	if _, err := t.admin.DeleteTopic(ctx, t.name); err != nil {
		return fmt.Errorf("topic %q is left behind: %w", t.name, err)
	}
	return nil
}
