//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheManualShowsThePublishedResults(t *testing.T) {
	all, err := loadResults("..")
	if err != nil {
		t.Fatal(err)
	}
	files, err := all.render("..")
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range files {
		if got, _ := os.ReadFile(filepath.Join("..", path)); strings.ReplaceAll(string(got), "\r\n", "\n") != want {
			t.Errorf("%s is out of date: go run ./bench -publish -rows none", path)
		}
	}
}

func TestTheSummaryGroupsPercentilesAndReportsAMiss(t *testing.T) {
	got := summary([]*table{{
		row:     row{name: "r", targets: []target{atMost(publishP99, 1, kafkaDefault)}},
		servers: []server{theMillrace, kafkaDefault, "other"},
		samples: map[server][]sample{
			theMillrace:  {{publishP50: 1, publishP99: 5, unsent: 0}, {publishP50: 1, publishP99: 7, unsent: 0}},
			kafkaDefault: {{publishP50: 2, publishP99: 4}},
			"other":      {{publishP50: 3, publishP99: 9}},
		},
	}})
	const want = "|\n| `r` | publish p50 / p99, ms | 1 / 6 |  | 2 / 4 |  | other 3 / 9 | **Missed**: p99 at most 1 × kafka-default; got 6 (5–7) |\n"
	if !strings.HasSuffix(got, want) {
		t.Errorf("got\n%s", got)
	}
}
