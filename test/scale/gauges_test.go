package scale_test

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// gauges is one reading of a node's metrics. A name with labels is there as it
// is written, and also summed under the bare name.
type gauges map[string]float64

func (r *rig) gauges() gauges {
	r.Helper()
	_, page, err := r.node.Get("/metrics")
	r.must(err)
	g := gauges{}
	for line := range strings.Lines(page) {
		cut := strings.LastIndexByte(line, ' ')
		value, err := strconv.ParseFloat(strings.TrimSpace(line[cut+1:]), 64)
		if err != nil || line[0] == '#' {
			continue
		}
		g[line[:cut]] = value
		if name, _, labelled := strings.Cut(line, "{"); labelled {
			g[name] += value
		}
	}
	return g
}

// get fails on a metric that is missing, which must not pass for zero.
func (g gauges) get(t testing.TB, name string) float64 {
	t.Helper()
	value, ok := g[name]
	if !ok {
		t.Fatalf("the node has no metric %s", name)
	}
	return value
}

// fileSizes lists the files under dir, which a running node may be changing.
func fileSizes(dir string) map[string]int64 {
	sizes := map[string]int64{}
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			sizes[path] = info.Size()
		}
		return nil
	})
	return sizes
}

// checkFlat leaves out the first quarter of a series, in which caches fill, and
// compares the medians of the second and the last. They may differ by a tenth,
// and by slack.
func checkFlat(series []float64, slack float64) (early, late float64, err error) {
	median := func(part []float64) float64 { return slices.Sorted(slices.Values(part))[len(part)/2] }
	quarter := len(series) / 4
	early, late = median(series[quarter:2*quarter]), median(series[len(series)-quarter:])
	if late > early*1.1+slack {
		err = fmt.Errorf("grew from %.1f to %.1f", early, late)
	}
	return early, late, err
}

func TestFlatnessTellsALeakFromASawtooth(t *testing.T) {
	var sawtooth, leak []float64
	for i := range 400 {
		level := float64(min(i, 90) + i%20)
		sawtooth, leak = append(sawtooth, level), append(leak, level+float64(i)/10)
	}
	if _, _, err := checkFlat(sawtooth, 1); err != nil {
		t.Errorf("a sawtooth %v", err)
	}
	if _, _, err := checkFlat(leak, 1); err == nil {
		t.Error("a leak passed for flat")
	}
}
