//go:build linux

package main

import (
	"fmt"
	"math"
)

// A target judges Millrace's medians in a table.
type target func(*table) verdict

type verdict struct {
	metric     metric
	aim        string
	got, bound float64
	met        bool
}

const notMeasured = "Not measured"

func (v verdict) outcome() string {
	switch {
	case math.IsNaN(v.got) || math.IsNaN(v.bound):
		return notMeasured
	case v.met:
		return "Met"
	}
	return "**Missed**"
}

func (v verdict) String() string {
	if v.outcome() == notMeasured {
		return fmt.Sprintf("%s: %s: %s.", notMeasured, v.metric, v.aim)
	}
	return fmt.Sprintf("%s: %s: %s (%s against %s).", v.outcome(), v.metric, v.aim, figure(v.got), figure(v.bound))
}

func within(m metric, limit float64) target {
	return func(t *table) verdict {
		got := t.median(theMillrace, m)
		return verdict{m, "at most " + figure(limit), got, limit, got <= limit}
	}
}

func atMost(m metric, factor float64, other server) target {
	return func(t *table) verdict {
		got, bound := t.median(theMillrace, m), factor*t.median(other, m)
		return verdict{m, fmt.Sprintf("at most %s × %s", figure(factor), other), got, bound, got <= bound}
	}
}

func atLeast(m metric, factor float64, other server) target {
	return func(t *table) verdict {
		got, bound := t.median(theMillrace, m), factor*t.median(other, m)
		return verdict{m, fmt.Sprintf("at least %s × %s", figure(factor), other), got, bound, got >= bound}
	}
}

// beatKafka aims at a multiple of synced Kafka's rate. Where that is more than
// the ceiling can write in so many copies, it aims at 0.85 of the ceiling.
func beatKafka(factor, copies float64) target {
	return func(t *table) verdict {
		v := atLeast(messageRate, factor, kafkaSynced)(t)
		if v.bound > t.median(theCeiling, messageRate)/copies {
			passed := v.aim
			v = atLeast(messageRate, 0.85/copies, theCeiling)(t)
			v.aim += ", since " + passed + " would pass the ceiling"
		}
		return v
	}
}
