//go:build linux

package main

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// ownColumn are the servers that most rows have. The rest share a column.
var ownColumn = []server{theMillrace, kafkaSynced, kafkaDefault, theCeiling}

var percentile = regexp.MustCompile(` p\d[\d.]*`)

// summary is one Markdown table of all the rows.
func summary(tables []*table) string {
	var out strings.Builder
	out.WriteString("| Row | Figure | Millrace | Synced Kafka | Default Kafka | Ceiling | Others | Target |\n|---|---|--:|--:|--:|--:|---|---|\n")
	for _, t := range tables {
		name := "`" + t.row.name + "`"
		for _, group := range t.figures() {
			cells := []string{name, title(group)}
			for _, s := range ownColumn {
				cells = append(cells, t.medians(s, group))
			}
			var others []string
			for _, s := range t.servers {
				if cell := t.medians(s, group); cell != "" && !slices.Contains(ownColumn, s) {
					others = append(others, fmt.Sprintf("%s %s", s, cell))
				}
			}
			fmt.Fprintf(&out, "| %s | %s | %s |\n", strings.Join(cells, " | "), strings.Join(others, "<br>"), strings.Join(t.judge(group), "<br>"))
			name = ""
		}
	}
	return out.String()
}

// figures returns the metrics worth a line, with a latency's percentiles together.
func (t *table) figures() (groups [][]metric) {
	for _, m := range metrics {
		measured := slices.ContainsFunc(t.servers, func(s server) bool { return t.median(s, m) > 0 })
		if m == byteRate && t.median(theMillrace, messageRate) > 0 {
			measured = false
		}
		if !measured && len(t.judge([]metric{m})) == 0 {
			continue
		}
		if last := len(groups) - 1; last >= 0 && kind(groups[last][0]) == kind(m) {
			groups[last] = append(groups[last], m)
		} else {
			groups = append(groups, []metric{m})
		}
	}
	return groups
}

func kind(m metric) string { return percentile.ReplaceAllString(string(m), "") }

func title(group []metric) string {
	var all []string
	for _, m := range group {
		all = append(all, percentile.FindString(string(m)))
	}
	return percentile.ReplaceAllLiteralString(string(group[0]), strings.Join(all, " /"))
}

func (t *table) medians(s server, group []metric) string {
	var cells []string
	for _, m := range group {
		if cell := figure(t.median(s, m)); cell != "" {
			cells = append(cells, cell)
		}
	}
	return strings.Join(cells, " / ")
}

// judge gives the verdicts on a group of metrics, each with Millrace's spread.
func (t *table) judge(group []metric) (verdicts []string) {
	for _, target := range t.row.targets {
		if v := target(t); slices.Contains(group, v.metric) {
			aim := strings.TrimSpace(percentile.FindString(string(v.metric)) + " " + v.aim)
			verdicts = append(verdicts, fmt.Sprintf("%s: %s; got %s", v.outcome(), aim, t.cell(theMillrace, v.metric)))
		}
	}
	return verdicts
}

// rounded keeps five digits of each figure, and drops what JSON cannot hold.
func rounded(samples map[server][]sample) map[server][]sample {
	kept := map[server][]sample{}
	for s, rounds := range samples {
		for _, round := range rounds {
			short := sample{}
			for m, value := range round {
				if !math.IsNaN(value) && !math.IsInf(value, 0) {
					short[m], _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 5, 64), 64)
				}
			}
			kept[s] = append(kept[s], short)
		}
	}
	return kept
}
