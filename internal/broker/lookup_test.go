package broker

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
)

// distantStore is a metadata store that is slow to reach, or out of reach.
type distantStore struct {
	meta.Store
	down       atomic.Bool
	roundTrips atomic.Int32
}

const latency = 20 * time.Millisecond

func (s *distantStore) Revision(ctx context.Context) (int64, error) {
	s.roundTrips.Add(1)
	if s.down.Load() {
		<-ctx.Done()
		return 0, ctx.Err()
	}
	defer time.Sleep(latency)
	return s.Store.Revision(ctx)
}

func (s *distantStore) Watch(ctx context.Context, after int64, apply func(int64, []meta.Item)) error {
	return s.Store.Watch(ctx, after, func(revision int64, changes []meta.Item) {
		time.Sleep(3 * latency)
		apply(revision, changes)
	})
}

// distantBroker returns a broker in a cluster of three, and a way to write
// topics as another of its nodes would.
func distantBroker(t *testing.T) (*Caller, *distantStore, func(*catalog.Topic)) {
	store := &distantStore{Store: meta.NewMemory()}
	load := func(store meta.Store) *catalog.Catalog {
		c, err := catalog.Load(t.Context(), store, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(c.Close)
		return c
	}
	other := load(store.Store)
	commit := func(op meta.Op) {
		if _, err := other.Commit(t.Context(), nil, op); err != nil {
			t.Fatal(err)
		}
	}
	commit(other.Cluster.Put(catalog.Cluster{ID: 1, Width: 3}))
	return New(Config{Catalog: load(store)}).As(access.Anonymous(netip.Addr{}), ""), store, func(topic *catalog.Topic) {
		if err := other.Topics.Put(t.Context(), topic); err != nil {
			t.Fatal(err)
		}
	}
}

func orders(partitions int32) *catalog.Topic {
	return &catalog.Topic{ID: catalog.FirstTopicID, Name: DefaultNamespace + "/orders", Partitions: partitions, Class: catalog.DefaultClass}
}

func TestWhatAnotherNodeJustMadeIsFoundInFewRoundTrips(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, store, put := distantBroker(t)
		put(orders(1))
		var lookups sync.WaitGroup
		for range 100 {
			lookups.Go(func() {
				if _, err := b.Topic(t.Context(), "orders"); err != nil {
					t.Error(err)
				}
			})
		}
		lookups.Wait()
		if n := store.roundTrips.Load(); n > 2 {
			t.Errorf("100 misses took %d round trips", n)
		}

		put(orders(2))
		lookup := b.Lookup(access.Describe)
		if _, err := lookup.Partition(t.Context(), orders(1), 1); err != nil {
			t.Errorf("a new partition: %v", err)
		}
		elsewhere := b.In("public/other").Lookup(access.Describe)
		if _, err := elsewhere.TopicByID(t.Context(), catalog.FirstTopicID); !errors.Is(err, ErrUnknownTopic) {
			t.Errorf("from another namespace: %v", err)
		}
		if _, err := b.CreateTopic(t.Context(), TopicSpec{Name: "wide", Replicas: 4}); !errors.Is(err, ErrInvalidReplicas) {
			t.Errorf("four replicas on three nodes: %v", err)
		}
	})
}

func TestWithoutTheMetadataStoreKnownTopicsAreServedAndMissesFailFast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, store, put := distantBroker(t)
		put(orders(1))
		time.Sleep(time.Second)
		store.down.Store(true)
		began := time.Now()
		for range 100 {
			if _, err := b.Topic(t.Context(), "orders"); err != nil {
				t.Fatal(err)
			}
			if _, err := b.Topic(t.Context(), "other"); !errors.Is(err, ErrUnavailable) {
				t.Fatalf("a miss: %v", err)
			}
		}
		if took := time.Since(began); took > syncPatience {
			t.Errorf("100 misses took %s", took)
		}
		store.down.Store(false)
		time.Sleep(syncPatience)
		if _, err := b.Topic(t.Context(), "other"); !errors.Is(err, ErrUnknownTopic) {
			t.Errorf("once it is back: %v", err)
		}
	})
}

func TestEverySettingTakesItsDefaultAndIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/topics.md")
	if err != nil {
		t.Fatal(err)
	}
	documented := func(name string) {
		if !strings.Contains(string(page), "`"+name+"`") {
			t.Errorf("docs/topics.md does not mention %s", name)
		}
	}
	for _, s := range Settings(orders(1)) {
		documented(s.Name)
		if _, err := checkSettings(map[string]string{s.Name: s.Default}, catalog.DefaultClass); err != nil {
			t.Error(err)
		}
	}
	for name := range refused {
		documented(name)
	}
}
