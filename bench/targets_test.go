//go:build linux

package main

import (
	"strings"
	"testing"
)

func TestTargetsAreJudgedOnMediansAndCappedByTheCeiling(t *testing.T) {
	for name, c := range map[string]struct {
		millrace, kafka, ceiling []float64
		copies                   float64
		want                     string
	}{
		"twice Kafka":                  {[]float64{1, 200, 210}, []float64{100}, []float64{500}, 1, "Met"},
		"one lucky round":              {[]float64{150, 900, 160}, []float64{100}, []float64{500}, 1, "**Missed**"},
		"near a ceiling below the aim": {[]float64{130}, []float64{100}, []float64{150}, 1, "Met"},
		"far from that ceiling":        {[]float64{120}, []float64{100}, []float64{150}, 1, "**Missed**"},
		"three copies on one disk":     {[]float64{130}, []float64{100}, []float64{450}, 3, "Met"},
		"no ceiling to excuse a miss":  {[]float64{130}, []float64{100}, nil, 1, "**Missed**"},
		"no Kafka":                     {[]float64{130}, nil, []float64{150}, 1, "Not measured"},
		"no Millrace":                  {nil, []float64{100}, []float64{500}, 1, "Not measured"},
	} {
		results := &table{samples: map[server][]sample{}}
		for s, rates := range map[server][]float64{theMillrace: c.millrace, kafkaSynced: c.kafka, theCeiling: c.ceiling} {
			for _, rate := range rates {
				results.samples[s] = append(results.samples[s], sample{messageRate: rate})
			}
		}
		if got := beatKafka(2, c.copies)(results).String(); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: %q, want %s", name, got, c.want)
		}
	}
}
