package catalog_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
	"github.com/millrace-io/millrace/internal/partition"
)

const namespace = "public/default"

var errExists, errAbsent = errors.New("exists"), errors.New("absent")

func load(t testing.TB, store meta.Store) *catalog.Catalog {
	c, err := catalog.Load(t.Context(), store, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func name(i int) string {
	return fmt.Sprintf("%s/device-%016x", namespace, uint64(i+1)*0x9e3779b97f4a7c15)
}

func creation(name string, settings map[string]string) *catalog.TopicEdit {
	return &catalog.TopicEdit{Name: name, Plan: func(now *catalog.Topic) (*catalog.Topic, error) {
		if now != nil {
			return nil, errExists
		}
		return &catalog.Topic{Partitions: 1, Class: catalog.DefaultClass, Settings: settings}, nil
	}}
}

func growth(name string) *catalog.TopicEdit {
	return &catalog.TopicEdit{Name: name, Plan: func(now *catalog.Topic) (*catalog.Topic, error) {
		if now == nil {
			return nil, errAbsent
		}
		grown := *now
		grown.Partitions++
		return &grown, nil
	}}
}

func create(t testing.TB, c *catalog.Catalog, from, to int) {
	var edits []*catalog.TopicEdit
	for i := from; i < to; i++ {
		edits = append(edits, creation(name(i), nil))
	}
	check(t, c.Topics.EditAll(t.Context(), edits...))
}

// Every partition that was added must be counted by a deletion or still be there.
func TestRacingNodesNeverShareANameOrAnIDNorLoseAnEdit(t *testing.T) {
	seed := rand.Uint64()
	t.Log("seed", seed)
	store := meta.NewMemory()
	var topics, partitions atomic.Int64
	var ids sync.Map
	var editing sync.WaitGroup
	for node := range uint64(3) {
		c := load(t, store)
		for caller := range uint64(3) {
			editing.Go(func() {
				random := rand.New(rand.NewPCG(seed, node*3+caller))
				for range 40 {
					edits := make([]*catalog.TopicEdit, 1+random.IntN(20))
					for i := range edits {
						n := name(random.IntN(150))
						deletion := &catalog.TopicEdit{Name: n, Plan: func(*catalog.Topic) (*catalog.Topic, error) { return nil, nil }}
						edits[i] = []*catalog.TopicEdit{creation(n, map[string]string{"caller": fmt.Sprint(caller)}), growth(n), deletion}[random.IntN(3)]
					}
					c.Topics.Edit(t.Context(), edits...)
					for _, e := range edits {
						if e.Failure != nil {
							t.Error(e.Failure)
						}
						if e.Refusal != nil {
							continue
						}
						if e.Before != nil {
							topics.Add(-1)
							partitions.Add(-int64(e.Before.Partitions))
						}
						if e.After == nil {
							continue
						}
						topics.Add(1)
						partitions.Add(int64(e.After.Partitions))
						if e.Before != nil {
							continue
						}
						if _, used := ids.Swap(e.After.ID, true); used {
							t.Errorf("id %d was given twice", e.After.ID)
						}
					}
				}
			})
		}
	}
	editing.Wait()
	c := load(t, store)
	want := catalog.TopicCount{Topics: int(topics.Load()), Partitions: int(partitions.Load())}
	if got := c.Topics.Count(namespace); got != want || c.Topics.Len() != want.Topics {
		t.Fatalf("the store has %+v under %d names, and the edits add up to %+v", got, c.Topics.Len(), want)
	}
}

func TestATopicIsUntouchedByChangesToItsPage(t *testing.T) {
	store := meta.NewMemory()
	c := load(t, store)
	create(t, c, 0, 2)
	was, version := c.Topics.Get(name(0)), c.Topics.Version()
	check(t, c.Topics.EditAll(t.Context(), growth(name(1))))
	if now := c.Topics.Get(name(0)); now != was || load(t, store).Topics.Get(name(0)).Revision != was.Revision {
		t.Errorf("%+v became %+v", was, now)
	}
	grown := c.Topics.Get(name(1))
	if news, _ := c.Topics.News(version); grown.Revision != c.Revision() || !slices.Equal(news, []partition.TopicID{grown.Value.ID}) {
		t.Errorf("the topic that grew is %+v at revision %d, and the news is %v", grown, c.Revision(), news)
	}
}

func TestManyTopicsTakeFewTransactionsAndLargeOnesStillFit(t *testing.T) {
	c := load(t, meta.NewMemory())
	before := c.Revision()
	if create(t, c, 0, 5000); c.Revision()-before > 3 {
		t.Errorf("5,000 topics took %d transactions", c.Revision()-before)
	}
	var edits []*catalog.TopicEdit
	for i := range 500 {
		edits = append(edits, creation(name(-i-1), map[string]string{strconv.Itoa(i): strings.Repeat("x", 8000)}))
	}
	check(t, c.Topics.EditAll(t.Context(), edits...))
	if n := c.Topics.Len(); n != 5500 {
		t.Errorf("there are %d topics", n)
	}
}

func TestAscendShowsOneMoment(t *testing.T) {
	c := load(t, meta.NewMemory())
	for _, name := range []string{"a/b/z", "a/b/y2", "a/b/y1", "a/b/x", "a/bb/y", "a/b/y3"} {
		check(t, c.Topics.EditAll(t.Context(), creation(name, nil)))
	}
	earlier := c.Topics.Ascend("a/b/y", "a/b/y2")
	check(t, c.Topics.Delete(t.Context(), "a/b/y3"))
	names := func(topics []*catalog.Topic) (names string) {
		for _, topic := range topics {
			names += topic.ShortName() + " "
		}
		return names
	}
	if then, now := names(slices.Collect(earlier)), names(slices.Collect(c.Topics.Ascend("a/b/", ""))); then != "y2 y3 " || now != "x y1 y2 z " {
		t.Errorf("got %q and %q", then, now)
	}
}

// stalled is a store whose watch misses everything until it is resumed.
type stalled struct {
	*meta.Memory
	resume chan struct{}
	once   sync.Once
}

func (s *stalled) Watch(ctx context.Context, after int64, apply func(int64, []meta.Item)) error {
	s.once.Do(func() { <-s.resume })
	return s.Memory.Watch(ctx, after, apply)
}

func TestAFreshListingFollowsANameToItsNewPage(t *testing.T) {
	store := meta.NewMemory()
	writer := load(t, store)
	create(t, writer, 0, 64)
	late := &stalled{Memory: store, resume: make(chan struct{})}
	reader := load(t, late)
	// The emptied page is applied after the one that has the names now.
	for i := range 64 {
		check(t, writer.Topics.Delete(t.Context(), name(i)))
	}
	create(t, writer, 0, 10)
	store.Compact()
	close(late.resume)
	check(t, reader.Await(t.Context(), writer.Revision()))
	ids := func(c *catalog.Catalog) map[string]partition.TopicID {
		ids := map[string]partition.TopicID{}
		for topic := range c.Topics.Ascend("", "") {
			ids[topic.Name] = topic.ID
		}
		return ids
	}
	if got, want := ids(reader), ids(writer); !maps.Equal(got, want) || reader.TopicByID(catalog.FirstTopicID) != nil {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAnEditIsNotSentOnceItsCallerHasGone(t *testing.T) {
	c := load(t, meta.NewMemory())
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := c.Topics.EditAll(ctx, creation(name(0), nil)); !errors.Is(err, context.Canceled) || c.Topics.Len() != 0 {
		t.Errorf("got %v and %d topics", err, c.Topics.Len())
	}
}

func BenchmarkTopics(b *testing.B) {
	for _, count := range []int{100_000, 1_000_000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) { benchmarkTopics(b, count) })
	}
}

func benchmarkTopics(b *testing.B, count int) {
	store := meta.NewMemory()
	c := load(b, store)
	create(b, c, 0, count)
	b.Run("load", func(b *testing.B) {
		heap := func() float64 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			return float64(stats.HeapAlloc)
		}
		var loaded *catalog.Catalog
		before := heap()
		for b.Loop() {
			var err error
			loaded, err = catalog.Load(b.Context(), store, slog.New(slog.DiscardHandler))
			check(b, err)
			loaded.Close()
		}
		b.ReportMetric((heap()-before)/float64(loaded.Topics.Len()), "heap-bytes/topic")
		runtime.KeepAlive(loaded)
	})
	names := make([]string, count)
	for i := range names {
		names[i] = name(i)
	}
	b.Run("by-name", func(b *testing.B) {
		for b.Loop() {
			c.Topics.Get(names[rand.IntN(count)])
		}
	})
	b.Run("by-id", func(b *testing.B) {
		for b.Loop() {
			c.TopicByID(catalog.FirstTopicID + partition.TopicID(rand.IntN(count)))
		}
	})
	b.Run("list-100", func(b *testing.B) {
		for b.Loop() {
			n := 0
			for range c.Topics.Ascend(namespace+"/", names[rand.IntN(count)]) {
				if n++; n == 100 {
					break
				}
			}
		}
	})
	for _, batch := range []int{1, 1000} {
		b.Run(fmt.Sprint("create-", batch), func(b *testing.B) {
			for b.Loop() {
				create(b, c, c.Topics.Len(), c.Topics.Len()+batch)
			}
		})
	}
}
