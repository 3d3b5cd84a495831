package group

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
)

// Definition describes a setting of groups.
type Definition struct {
	Name, Default, Doc string
	Numeric            bool

	accepts  func(value string) bool
	expected string
}

func number(name string, fallback, least, most int64, doc string) Definition {
	return Definition{
		Name: name, Default: strconv.FormatInt(fallback, 10), Doc: doc, Numeric: true,
		expected: fmt.Sprintf("from %d to %d", least, most),
		accepts: func(value string) bool {
			n, err := strconv.ParseInt(value, 10, 32)
			return err == nil && least <= n && n <= most && len(value) <= 10
		},
	}
}

func interval(kind Type) Definition {
	return number(string(kind)+".heartbeat.interval.ms", 5000, 10, 60_000, "How often a member of a "+string(kind)+" group calls the coordinator.")
}

func silence(kind Type) Definition {
	return number(string(kind)+".session.timeout.ms", 45_000, MinSessionTimeout.Milliseconds(), MaxSessionTimeout.Milliseconds(),
		"How long a member of a "+string(kind)+" group may be silent before it is removed.")
}

var (
	heartbeatInterval, sessionTimeout = interval(Consumer), silence(Consumer)
	shareInterval, shareTimeout       = interval(Share), silence(Share)

	shareLease      = number("share.record.lock.duration.ms", 30_000, 100, 86_400_000, "How long a member of a share group has to acknowledge a record.")
	shareDeliveries = number("share.delivery.count.limit", 5, 1, 1000, "How often a share group is given a record before it gives up on it.")
	shareStart      = Definition{
		Name: "share.auto.offset.reset", Default: "latest", Doc: "Where a share group starts in a topic that is new to it.",
		expected: "latest, earliest or by_duration: and a duration such as PT1H30M",
		accepts: func(value string) bool {
			_, ok := parseStart(value, time.Time{})
			return ok
		},
	}
	shareIsolation = Definition{
		Name: "share.isolation.level", Default: "read_committed", Doc: "A share group never sees the records of open or aborted transactions.",
		expected: "read_committed", accepts: func(value string) bool { return value == "read_committed" },
	}
	shareDeadLetters = Definition{
		Name: "errors.deadletterqueue.topic.name", Doc: "The topic for the records that a share group rejects or gives up on. Empty drops them.",
		expected: "a topic's name", accepts: regexp.MustCompile(`^(\.*[\w-][\w.-]{0,240})?$`).MatchString,
	}
)

// Definitions returns the settings that a group has, by name.
func Definitions() []Definition {
	return []Definition{
		heartbeatInterval, sessionTimeout, shareDeadLetters, shareStart, shareDeliveries,
		shareInterval, shareIsolation, shareLease, shareTimeout,
	}
}

func define(name string) (Definition, error) {
	var names []string
	for _, d := range Definitions() {
		if d.Name == name {
			return d, nil
		}
		names = append(names, d.Name)
	}
	return Definition{}, fmt.Errorf("%w: %.100q is not one of %s", ErrInvalidSetting, name, strings.Join(names, ", "))
}

// timing is the pace of a group whose coordinator sets it.
type timing struct{ interval, session time.Duration }

func (s settings) timing(kind Type) timing {
	if kind == Share {
		return timing{s.duration(shareInterval), s.duration(shareTimeout)}
	}
	return timing{s.duration(heartbeatInterval), s.duration(sessionTimeout)}
}

func (s settings) text(d Definition) string { return cmp.Or(s[d.Name], d.Default) }

func (s settings) number(d Definition) int {
	n, _ := strconv.Atoi(s.text(d)) // it was checked when it was set
	return n
}

func (s settings) duration(d Definition) time.Duration {
	return time.Duration(s.number(d)) * time.Millisecond
}

// ShareTerms returns the terms of the subscriptions that a share group with these
// settings would make now.
func ShareTerms(values map[string]string, now time.Time) catalog.Terms {
	s := settings(values)
	start, _ := parseStart(s.text(shareStart), now)
	return catalog.Terms{
		Start: start, Lease: s.duration(shareLease), MaxDeliveries: s.number(shareDeliveries),
		DeadLetter: s.text(shareDeadLetters), DropDead: s.text(shareDeadLetters) == "",
	}
}

// Revise returns a share group's terms after a change that left it these settings.
// A term that the change does not name is kept, since an operator may have set it.
func (c SettingsChange) Revise(terms catalog.Terms, values map[string]string) catalog.Terms {
	names := func(d Definition) bool {
		_, set := c.Set[d.Name]
		return set || c.Replace || slices.Contains(c.Unset, d.Name)
	}
	wanted := ShareTerms(values, time.Time{})
	if names(shareLease) {
		terms.Lease = wanted.Lease
	}
	if names(shareDeliveries) {
		terms.MaxDeliveries = wanted.MaxDeliveries
	}
	if names(shareDeadLetters) {
		terms.DeadLetter, terms.DropDead = wanted.DeadLetter, wanted.DropDead
	}
	return terms
}

// byDuration matches ISO 8601's days, hours, minutes and seconds.
var byDuration = regexp.MustCompile(`^by_duration:P(?:(\d{1,9})D)?(?:T(?:(\d{1,9})H)?(?:(\d{1,9})M)?(?:(\d{1,9}(?:\.\d{1,9})?)S)?)?$`)

func parseStart(value string, now time.Time) (_ catalog.Start, ok bool) {
	switch value {
	case "latest":
		return catalog.Start{From: catalog.FromEnd}, true
	case "earliest":
		return catalog.Start{From: catalog.FromStart}, true
	}
	parts := byDuration.FindStringSubmatch(value)
	if parts == nil || strings.Join(parts[1:], "") == "" {
		return catalog.Start{}, false
	}
	at := now.UnixMilli()
	for i, unitMillis := range []float64{86_400_000, 3_600_000, 60_000, 1000} {
		n, _ := strconv.ParseFloat(parts[i+1], 64) // an absent part is zero
		at -= int64(n * unitMillis)
	}
	return catalog.Start{From: catalog.FromTime, At: max(0, at)}, true
}
