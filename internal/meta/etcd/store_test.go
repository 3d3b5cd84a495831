package etcd_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/millrace-io/millrace/internal/meta"
	"github.com/millrace-io/millrace/internal/meta/etcd"
	"github.com/millrace-io/millrace/internal/meta/etcd/etcdtest"
	"github.com/millrace-io/millrace/internal/rpc"
)

const cluster = 7

var quiet = slog.New(slog.DiscardHandler)

func must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}

func put(key, value string) meta.Op { return meta.Op{Key: key, Value: []byte(value)} }

func found(t testing.TB, dir string) (*etcd.Member, string) {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	m := must(etcd.Found(etcd.MemberConfig{Dir: dir, Cluster: cluster, Addr: l.Addr().String(), Logger: quiet}, func(uint64) error { return nil }))
	server := rpc.NewServer(cluster, quiet)
	server.Share(m)
	go func() { _ = server.Serve(l) }()
	t.Cleanup(server.Close)
	t.Cleanup(m.Close)
	return m, l.Addr().String()
}

func newStore(t testing.TB, prefix string, local *etcd.Member, endpoints ...string) *etcd.Store {
	s := etcd.NewStore(etcd.StoreConfig{Prefix: prefix, Cluster: cluster, Logger: quiet})
	t.Cleanup(s.Close)
	s.SetLocal(local)
	s.SetEndpoints(endpoints)
	return s
}

// subject is a store, and a way to make it forget history before a revision.
type subject struct {
	meta.Store
	compact func(revision int64) error
}

func TestEveryStoreKeepsTheContract(t *testing.T) {
	for name, open := range map[string]func(*testing.T) subject{
		"memory": func(*testing.T) subject {
			m := meta.NewMemory()
			return subject{m, func(int64) error { m.Compact(); return nil }}
		},
		"local member": func(t *testing.T) subject {
			m, _ := found(t, t.TempDir())
			return subject{newStore(t, "", m), func(revision int64) error { return m.Compact(t.Context(), revision) }}
		},
		"another node's member": func(t *testing.T) subject {
			m, addr := found(t, t.TempDir())
			return subject{newStore(t, "", nil, addr), func(revision int64) error { return m.Compact(t.Context(), revision) }}
		},
		"outside etcd": func(t *testing.T) subject {
			addr := etcdtest.Start(t)
			other := must(clientv3.New(clientv3.Config{Endpoints: []string{addr}}))
			t.Cleanup(func() { other.Close() })
			must(other.Put(t.Context(), "/ours-too/list/a", "another program's"))
			return subject{newStore(t, "/ours/", nil, addr), func(revision int64) error {
				_, err := other.Compact(t.Context(), revision)
				return err
			}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t)
			t.Run("conditions", s.testConditions)
			t.Run("list", s.testList)
			t.Run("watch", s.testWatch)
			t.Run("contention", s.testContention)
			t.Run("limits", s.testLimits)
			t.Run("compaction", s.testCompaction)
		})
	}
}

func (s subject) testConditions(t *testing.T) {
	ctx := t.Context()
	if item := must(s.Get(ctx, "a")); item.Revision != 0 || item.Value != nil {
		t.Fatalf("an absent key is %+v", item)
	}
	first := must(s.Txn(ctx, []meta.Condition{{Key: "a"}}, put("a", "1")))
	for _, stale := range []int64{0, first + 1} {
		if _, err := s.Txn(ctx, []meta.Condition{{Key: "a", Revision: stale}}, put("a", "2"), put("b", "2")); !errors.Is(err, meta.ErrConflict) {
			t.Fatalf("condition at revision %d: %v", stale, err)
		}
	}
	must(s.Txn(ctx, nil, meta.Op{Key: "absent"}))
	if now := must(s.Revision(ctx)); now != first {
		t.Fatalf("transactions that changed nothing moved the revision from %d to %d", first, now)
	}
	if item := must(s.Get(ctx, "a")); item.Key != "a" || string(item.Value) != "1" || item.Revision != first {
		t.Fatalf("got %+v", item)
	}
	must(s.Txn(ctx, []meta.Condition{{Key: "a", Revision: first}, {Key: "b"}}, meta.Op{Key: "a"}))
	if item := must(s.Get(ctx, "a")); item.Revision != 0 {
		t.Fatalf("a deleted key is %+v", item)
	}
}

func (s subject) testList(t *testing.T) {
	var want, got []string
	for i := range 5100 { // more than a page
		want = append(want, fmt.Sprintf("list/%05d", i))
	}
	for keys := range slices.Chunk(append([]string{"lisu", "list"}, want...), meta.MaxOps) {
		var ops []meta.Op
		for _, key := range keys {
			ops = append(ops, put(key, key))
		}
		must(s.Txn(t.Context(), nil, ops...))
	}
	before := must(s.Revision(t.Context()))
	revision := must(s.List(t.Context(), "list/", func(item meta.Item) error {
		if got = append(got, string(item.Value)); len(got) == 1 {
			must(s.Txn(t.Context(), nil, put("list/99999", "too late")))
		}
		return nil
	}))
	if revision != before || !slices.Equal(got, want) {
		t.Fatalf("listed %d keys at revision %d, want %d at %d", len(got), revision, len(want), before)
	}
}

func (s subject) testWatch(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	start := must(s.Revision(ctx))
	must(s.Txn(ctx, nil, put("x", "1"), put("y", "2")))
	var got []string
	err := s.Watch(ctx, start, func(revision int64, changes []meta.Item) {
		line := fmt.Sprint(revision - start)
		for _, item := range changes {
			line += fmt.Sprintf(" %s=%s/%t@%d", item.Key, item.Value, item.Value == nil, item.Revision-start)
		}
		if got = append(got, line); len(got) == 1 {
			must(s.Txn(ctx, nil, meta.Op{Key: "x"}, put("z", "3")))
		} else {
			cancel()
		}
	})
	if want := []string{"1 x=1/false@1 y=2/false@1", "2 x=/true@2 z=3/false@2"}; !slices.Equal(got, want) || !errors.Is(err, context.Canceled) {
		t.Fatalf("got %q, %v", got, err)
	}
}

func (s subject) testContention(t *testing.T) {
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for done := 0; done < 10; {
				item := must(s.Get(t.Context(), "count"))
				n, _ := strconv.Atoi(string(item.Value))
				_, err := s.Txn(t.Context(), []meta.Condition{{Key: "count", Revision: item.Revision}}, put("count", strconv.Itoa(n+1)))
				if err == nil {
					done++
				} else if !errors.Is(err, meta.ErrConflict) {
					t.Error(err)
					return
				}
			}
		})
	}
	writers.Wait()
	if got := must(s.Get(t.Context(), "count")).Value; string(got) != "40" {
		t.Fatalf("40 increments made %s", got)
	}
}

func (s subject) testLimits(t *testing.T) {
	must(s.Txn(t.Context(), nil, meta.Op{Key: "k", Value: make([]byte, meta.MaxTxnBytes-1)}))
	for name, ops := range map[string][]meta.Op{
		"too large":     {{Key: "k", Value: make([]byte, meta.MaxTxnBytes)}},
		"too many":      slices.Repeat([]meta.Op{put("k", "v")}, meta.MaxOps+1),
		"written twice": {put("k", "v"), {Key: "k"}},
		"empty value":   {put("k", "")},
	} {
		if _, err := s.Txn(t.Context(), nil, ops...); !errors.Is(err, meta.ErrInvalid) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func (s subject) testCompaction(t *testing.T) {
	latest := must(s.Revision(t.Context()))
	if err := s.compact(latest); err != nil {
		t.Fatal(err)
	}
	if now := must(s.Revision(t.Context())); now != latest {
		t.Fatalf("compaction moved the revision from %d to %d", latest, now)
	}
	if err := s.Watch(t.Context(), latest-3, func(int64, []meta.Item) { t.Error("got a forgotten change") }); !errors.Is(err, meta.ErrCompacted) {
		t.Fatalf("got %v", err)
	}
}

func TestMemberRefusesAnotherClustersStore(t *testing.T) {
	m, addr := found(t, t.TempDir())
	must(newStore(t, "", m).Revision(t.Context()))
	stranger := etcd.NewStore(etcd.StoreConfig{Cluster: cluster + 1, Logger: quiet})
	defer stranger.Close()
	stranger.SetEndpoints([]string{addr})
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	if _, err := stranger.Txn(ctx, nil, put("a", "1")); err == nil {
		t.Fatal("the write was accepted")
	}
}

func TestDamagedMemberIsReportedOrStillWhole(t *testing.T) {
	whole := t.TempDir()
	m, addr := found(t, whole)
	store := newStore(t, "", m)
	for i := range 50 {
		must(store.Txn(t.Context(), nil, put(fmt.Sprint("key", i), fmt.Sprintf("value-%0500d", i))))
	}
	store.Close()
	m.Close()

	seed := rand.Uint64()
	t.Log("seed", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	flipValues := func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("value-"), []byte("valuf-")) }
	const db, wal = "member/snap/db", "member/wal/*.wal"
	for name, c := range map[string]struct {
		file   string
		damage func([]byte) []byte
	}{
		"flipped values":   {db, flipValues},
		"database cut":     {db, func(b []byte) []byte { return b[:len(b)/4] }},
		"database emptied": {db, func([]byte) []byte { return []byte{} }},
		"database gone":    {db, func([]byte) []byte { return nil }},
		"pages overwritten": {db, func(b []byte) []byte {
			for i := 2 * os.Getpagesize(); i < len(b); i++ {
				b[i] = byte(random.Uint32())
			}
			return b
		}},
		"log flipped": {wal, flipValues},
		"log gone":    {wal, func([]byte) []byte { return nil }},
	} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "copy")
			if err := os.CopyFS(dir, os.DirFS(whole)); err != nil {
				t.Fatal(err)
			}
			path := filepath.Join(dir, must(fs.Glob(os.DirFS(dir), c.file))[0])
			damaged := c.damage(must(os.ReadFile(path)))
			if err := os.Remove(path); err != nil || (damaged != nil && os.WriteFile(path, damaged, 0o600) != nil) {
				t.Fatal("cannot damage", path)
			}
			m, err := etcd.Reopen(etcd.MemberConfig{Dir: dir, Cluster: cluster, Addr: addr, Logger: quiet})
			if errors.Is(err, etcd.ErrDamaged) {
				return
			}
			defer m.Close()
			for i, store := 0, newStore(t, "", m); i < 50; i++ {
				if got := must(store.Get(t.Context(), fmt.Sprint("key", i))).Value; string(got) != fmt.Sprintf("value-%0500d", i) {
					t.Fatalf("key%d is now %q", i, got)
				}
			}
		})
	}
}
