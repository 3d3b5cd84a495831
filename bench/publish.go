//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The published results are every round of each row's latest run. The table and
// the chart in the manual are drawn from them, and from nothing else.
const (
	resultsFile = "bench/results.json"
	manualFile  = "docs/performance.md"
	chartFile   = "docs/performance.svg"

	tableBegins = "<!-- The table is written by `go run ./bench -publish`. -->\n"
	tableEnds   = "<!-- End of the table. -->\n"
)

// A result is one run of a row.
type result struct {
	Machine string              `json:"machine"`
	Samples map[server][]sample `json:"samples"`
}

type results map[string]result

func loadResults(root string) (results, error) {
	all := results{}
	text, err := os.ReadFile(filepath.Join(root, resultsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return all, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &all)
	}
	return all, err
}

// tables returns the rows that have results, in their usual order.
func (all results) tables() (tables []*table) {
	for _, r := range rows() {
		if got, ok := all[r.name]; ok {
			tables = append(tables, &table{row: r, servers: r.servers, samples: got.Samples})
		}
	}
	return tables
}

// encode gives each row a line of its own, so that a diff shows which were run.
func (all results) encode() (string, error) {
	var lines []string
	for _, t := range all.tables() {
		text, err := json.Marshal(all[t.row.name])
		if err != nil {
			return "", err
		}
		lines = append(lines, fmt.Sprintf("%q: %s", t.row.name, text))
	}
	return "{\n" + strings.Join(lines, ",\n") + "\n}\n", nil
}

// render returns, by path, what each published file should hold.
func (all results) render(root string) (map[string]string, error) {
	manual, err := os.ReadFile(filepath.Join(root, manualFile))
	if err != nil {
		return nil, err
	}
	before, rest, _ := strings.Cut(string(manual), tableBegins)
	_, after, found := strings.Cut(rest, tableEnds)
	if !found {
		return nil, fmt.Errorf("%s has lost the comments that mark its table", manualFile)
	}
	machines := map[string]bool{}
	for _, r := range all {
		machines[r.Machine] = true
	}
	caption := "Measured on " + strings.Join(slices.Sorted(maps.Keys(machines)), "; and on ") + ".\n\n"
	encoded, err := all.encode()
	return map[string]string{
		resultsFile: encoded,
		manualFile:  before + tableBegins + caption + summary(all.tables()) + "\n" + tableEnds + after,
		chartFile:   chart(all.tables()),
	}, err
}

// checkPublishable refuses the flags that change a row's method.
func checkPublishable() (err error) {
	flag.Visit(func(f *flag.Flag) {
		if !slices.Contains([]string{"publish", "rows", "millrace", "data-dir", "out", "subnet"}, f.Name) {
			err = fmt.Errorf("-publish takes rows only as they are defined, so leave out -%s", f.Name)
		}
	})
	return err
}

// publish makes t its row's published result. With no t, it only draws again.
func (l *lab) publish(t *table) error {
	all, err := loadResults(l.root)
	if err != nil {
		return err
	}
	if t != nil {
		all[t.row.name] = result{describeMachine(), rounded(t.samples)}
	}
	files, err := all.render(l.root)
	for path, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(l.root, path), []byte(text), 0o644))
	}
	return err
}
