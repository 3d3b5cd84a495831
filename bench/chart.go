//go:build linux

package main

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// A panel of the chart compares the servers of one row on one metric.
type panel struct {
	row, title string
	metric     metric
}

var panels = []panel{
	{"partition", "100 B, one partition", messageRate},
	{"wide", "1 KiB, 1,000 partitions", messageRate},
	{"replicated", "Three replicas", messageRate},
	{"latency-consume", "50,000 a second", endToEndP99},
	{"failover", "A node is killed", waitOnKill},
	{"queue", "A work queue", messageRate},
}

// In pixels.
const (
	panelWidth, labelWidth, barWidth = 440, 130, 230
	lineHeight, margin               = 22, 20
)

// chart draws the panels as SVG, two abreast.
func chart(tables []*table) string {
	var body strings.Builder
	top := margin
	for pair := range slices.Chunk(panels, 2) {
		lines := 0
		for column, p := range pair {
			if i := slices.IndexFunc(tables, func(t *table) bool { return t.row.name == p.row }); i >= 0 {
				lines = max(lines, p.draw(&body, tables[i], margin+column*panelWidth, top))
			}
		}
		top += lines*lineHeight + margin
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="system-ui, sans-serif" font-size="13" fill="#1f2933" role="img">
<title>Millrace beside its peers</title>
<rect width="100%%" height="100%%" rx="8" fill="#fff"/>
%s</svg>
`, 2*panelWidth+margin, top, body.String())
}

// draw returns how many lines it took.
func (p panel) draw(out *strings.Builder, t *table, left, top int) (lines int) {
	direction := "less is better"
	if p.metric == messageRate {
		direction = "more is better"
	}
	fmt.Fprintf(out, `<text x="%d" y="%d"><tspan font-weight="600">%s</tspan> <tspan fill="#616e7c">%s; %s</tspan></text>`+"\n",
		left, top+13, html.EscapeString(p.title), html.EscapeString(string(p.metric)), direction)
	servers := slices.DeleteFunc(slices.Clone(t.servers), func(s server) bool { return math.IsNaN(t.median(s, p.metric)) })
	longest := 0.0
	for _, s := range servers {
		longest = max(longest, t.median(s, p.metric))
	}
	for i, s := range servers {
		value, y, colour := t.median(s, p.metric), top+(i+1)*lineHeight, "#b8c2cc"
		if s == theMillrace {
			colour = "#0b7285"
		}
		width := max(1, int(value/longest*barWidth))
		fmt.Fprintf(out, `<text x="%d" y="%d">%s</text><rect x="%d" y="%d" width="%d" height="16" rx="2" fill="%s"/><text x="%d" y="%[2]d">%[9]s</text>`+"\n",
			left, y+13, s, left+labelWidth, y, width, colour, left+labelWidth+width+6, figure(value))
	}
	return len(servers) + 1
}
