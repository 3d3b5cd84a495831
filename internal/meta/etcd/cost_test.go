package etcd_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/millrace-io/millrace/internal/meta"
)

// BenchmarkTxn has each writer change a record of its own, conditionally, as the
// owners of shards do. There is one member, which syncs.
func BenchmarkTxn(b *testing.B) {
	for _, c := range []struct{ writers, valueBytes int }{{1, 500}, {32, 500}, {32, 30_000}} {
		b.Run(fmt.Sprintf("writers=%d/bytes=%d", c.writers, c.valueBytes), func(b *testing.B) {
			member, _ := found(b, b.TempDir())
			store, value := newStore(b, "", member), strings.Repeat("x", c.valueBytes)
			must(store.Revision(b.Context()))
			b.ResetTimer()
			var writing sync.WaitGroup
			for w := range c.writers {
				writing.Go(func() {
					key, revision := fmt.Sprint("logs/", w), int64(0)
					for i := w; i < b.N; i += c.writers {
						revision = must(store.Txn(b.Context(), []meta.Condition{{Key: key, Revision: revision}}, put(key, value)))
					}
				})
			}
			writing.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "txns/s")
		})
	}
}
