package broker

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
)

// syncPatience bounds a wait for the catalog to catch up, and is also how long
// a failure to do so is remembered.
const syncPatience = time.Second

// syncs lets callers share round trips to the metadata store.
type syncs struct {
	turn  chan struct{} // held during a round; guards the fields below begun
	begun atomic.Uint64
	err   error
	ended time.Time
}

// sync waits until the catalog shows every change finished before the call.
func (b *Broker) sync(ctx context.Context) error {
	c, s := b.config.Catalog, &b.syncs
	if c.Nodes.Len() <= 1 && c.Cluster.Get(catalog.Only).Value.Width <= 1 {
		return nil // every change was made here, and waited for the cache
	}
	arrived := s.begun.Load()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return unavailable(ctx.Err())
	}
	if s.begun.Load() > arrived || s.err != nil && time.Since(s.ended) < syncPatience {
		return s.err
	}
	s.begun.Add(1)
	// Others share the result, so this caller's going away must not spoil it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), syncPatience)
	defer cancel()
	if s.err = c.Sync(ctx); s.err != nil {
		s.err = unavailable(s.err)
	}
	s.ended = time.Now()
	return s.err
}

// Lookup finds topics for one request. Another node may have just created what
// the cache lacks, so the first miss waits for the cache to catch up; if it
// cannot, misses fail with ErrUnavailable. It is not safe for concurrent use.
type Lookup struct {
	broker  *Broker
	caller  *Caller
	action  access.Action
	synced  bool
	syncErr error
}

// Lookup returns a Lookup of topics to which the caller means to do something. It
// denies a name for want of that right, whether or not there is such a topic.
func (c *Caller) Lookup(action access.Action) Lookup {
	return Lookup{broker: c.broker, caller: c, action: action}
}

// Topic finds one topic by name.
func (c *Caller) Topic(ctx context.Context, name string) (*catalog.Topic, error) {
	l := c.Lookup(access.Describe)
	return l.Topic(ctx, name)
}

// Refresh brings the cache up to date, unless this Lookup has tried already.
func (l *Lookup) Refresh(ctx context.Context) error {
	if !l.synced {
		l.synced, l.syncErr = true, l.broker.sync(ctx)
	}
	return l.syncErr
}

// Topic finds a topic by its short name.
func (l *Lookup) Topic(ctx context.Context, name string) (*catalog.Topic, error) {
	if err := l.caller.check(l.action, access.Topic, name); err != nil {
		return nil, err
	}
	full, err := fullName(l.caller.namespace, name)
	if err != nil {
		return nil, err
	}
	if topic := catalog.InternalTopic(name); topic != nil {
		if err := l.broker.config.Router.EnsureRing(ctx, topic.Class); err != nil {
			return nil, unavailable(err)
		}
		return topic, nil
	}
	topics := l.broker.config.Catalog.Topics
	if topic := topics.Get(full).Value; topic != nil {
		return topic, nil
	}
	if err := l.Refresh(ctx); err != nil {
		return nil, err
	}
	if topic := topics.Get(full).Value; topic != nil {
		return topic, nil
	}
	return nil, fmt.Errorf("%w: %s", ErrUnknownTopic, name)
}

// TopicByID finds a topic of the namespace by its id.
func (l *Lookup) TopicByID(ctx context.Context, id partition.TopicID) (*catalog.Topic, error) {
	topic := l.broker.config.Catalog.TopicByID(id)
	if topic == nil {
		if err := l.Refresh(ctx); err != nil {
			return nil, err
		}
		topic = l.broker.config.Catalog.TopicByID(id)
	}
	if topic == nil || !l.caller.isHere(topic) {
		return nil, ErrUnknownTopic
	}
	if err := l.caller.checkTopic(l.action, id); err != nil {
		return nil, err
	}
	return topic, nil
}

// TopicOrCreate is Topic, but creates a missing one if the node allows it.
func (l *Lookup) TopicOrCreate(ctx context.Context, name string) (*catalog.Topic, error) {
	topic, err := l.Topic(ctx, name)
	if !errors.Is(err, ErrUnknownTopic) || !l.broker.config.AutoCreateTopics {
		return topic, err
	}
	topic, err = l.caller.CreateTopic(ctx, TopicSpec{Name: name})
	if errors.Is(err, ErrTopicExists) {
		return l.Topic(ctx, name)
	}
	return topic, err
}

// Partition returns the id of one of topic's partitions.
func (l *Lookup) Partition(ctx context.Context, topic *catalog.Topic, index int32) (partition.ID, error) {
	if index >= topic.Partitions {
		if err := l.Refresh(ctx); err != nil {
			return partition.ID{}, err
		}
		topic = l.broker.config.Catalog.TopicByID(topic.ID)
	}
	if topic == nil || index < 0 || index >= topic.Partitions {
		return partition.ID{}, ErrUnknownPartition
	}
	return topic.Partition(index), nil
}
