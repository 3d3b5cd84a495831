package scale_test

import (
	"context"
	"flag"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

var soakTime = flag.Duration("soak", 30*time.Minute, "how long the soak runs with -full")

// level is something that must stay flat.
type level struct {
	name  string
	read  func(gauges) float64
	slack float64
	seen  []float64
}

func (r *rig) levels(ledgers map[string]bool) []*level {
	metric := func(name string, unit float64) func(gauges) float64 {
		return func(g gauges) float64 { return g.get(r, name) / unit }
	}
	files := func(ofMessages bool) func(gauges) float64 {
		return func(gauges) (inMiB float64) {
			for path, size := range fileSizes(r.node.DataDir) {
				if strings.HasPrefix(path, filepath.Join(r.node.DataDir, "disk")) != ofMessages {
					continue
				}
				if inMiB += float64(size) / mib; ofMessages {
					ledgers[strings.TrimSuffix(path, filepath.Ext(path))] = true
				}
			}
			return inMiB
		}
	}
	return []*level{
		{name: "resident MiB", read: metric("process_resident_memory_bytes", mib), slack: 8},
		{name: "heap goal MiB", read: metric("go_memstats_next_gc_bytes", mib), slack: 4},
		{name: "descriptors", read: metric("process_open_fds", 1), slack: 4},
		{name: "goroutines", read: metric("go_goroutines", 1), slack: 4},
		{name: "ledgers MiB", read: files(true), slack: 16},
		{name: "metadata MiB", read: files(false), slack: 4},
	}
}

// The small form checks the messages alone, since nothing is flat so soon.
func TestSoak(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the process's metrics are read from /proc")
	}
	length := sized(2*time.Second, *soakTime)
	if deadline, ok := t.Deadline(); ok && time.Until(deadline) < length {
		t.Fatalf("a soak of %v needs -timeout 0", length)
	}
	r, stop := newRig(t, withArgs("--log-level", "warn")), make(chan struct{})
	ctx, cancel := context.WithTimeout(t.Context(), length+5*time.Minute)
	defer cancel()
	r.ctx = ctx
	loads, ctx := errgroup.WithContext(ctx)
	defer func() { cancel(); _ = loads.Wait() }()
	s := soak{rig: r, ctx: ctx, stop: stop}
	for name, load := range map[string]func() (int, error){"stream": s.stream, "table": s.table, "queue": s.queue, "visitors": s.visitors} {
		loads.Go(func() error {
			n, err := load()
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			t.Logf("%s: %d messages accounted for", name, n)
			return nil
		})
	}

	ledgers := map[string]bool{}
	levels, began := r.levels(ledgers), time.Now()
	for second := 0; time.Since(began) < length && ctx.Err() == nil; second++ {
		g, line := r.gauges(), ""
		for _, l := range levels {
			l.seen = append(l.seen, l.read(g))
			line += fmt.Sprintf(", %s %.0f", l.name, l.seen[second])
		}
		if second%30 == 0 {
			t.Logf("after %v%s", time.Since(began).Round(time.Second), line)
		}
		time.Sleep(time.Second)
	}
	close(stop)
	r.must(loads.Wait())
	if !*full {
		return
	}

	for _, l := range levels {
		if early, late, err := checkFlat(l.seen, l.slack); err != nil {
			t.Errorf("%s %v", l.name, err)
		} else {
			t.Logf("%s: %.1f, then %.1f", l.name, early, late)
		}
	}
	g := r.gauges()
	g["files deleted"] = float64(len(ledgers) - len(fileSizes(filepath.Join(r.node.DataDir, "disk"))))
	// A node that did none of its upkeep would prove nothing by being flat.
	for _, name := range []string{
		"millrace_ledger_rolls_total", "millrace_checkpoint_seconds_count", "millrace_compaction_passes_total", "files deleted",
		"millrace_retention_expired_bytes_total", "millrace_repack_copied_bytes_total",
	} {
		if t.Logf("%s: %.0f", name, g.get(t, name)); g[name] < length.Minutes()/3 {
			t.Errorf("%s is too low for a soak of %v", name, length)
		}
	}
	t.Logf("repack copied %.2f bytes for each other byte written; the node used %.0f%% of a core",
		g["millrace_repack_copied_bytes_total"]/(g.get(t, "millrace_disk_appended_bytes_total")-g["millrace_repack_copied_bytes_total"]),
		100*g.get(t, "process_cpu_seconds_total")/time.Since(began).Seconds())
}
