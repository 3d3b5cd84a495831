package cli

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/millrace-io/millrace/internal/api"
)

// position is a flag that names a place in each partition. Its target is empty
// until it is given.
type position struct {
	target api.Target
	offset int64
	time   time.Time
	text   string
}

// timeLayouts without a zone are read in the local one.
var timeLayouts = []string{
	time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02T15:04Z07:00",
	"2006-01-02T15:04:05", time.DateTime, "2006-01-02T15:04", "2006-01-02 15:04", time.DateOnly,
}

// relativeTime is a signed duration, which may begin with days.
var relativeTime = regexp.MustCompile(`^([-+])(?:(\d{1,5})d)?([\d.]+[a-zµ].*)?$`)

func (p *position) String() string { return p.text }
func (p *position) Type() string   { return "PLACE" }

func (p *position) Set(text string) error {
	*p = position{text: text}
	if target := api.Target(text); target == api.ToStart || target == api.ToEnd {
		p.target = target
		return nil
	}
	if offset, err := strconv.ParseUint(text, 10, 63); err == nil {
		p.target, p.offset = api.ToOffset, int64(offset)
		return nil
	}
	when, ok := parseTime(text, time.Now())
	if !ok {
		return errors.New("write start, end, an offset, a time such as 2026-01-31T09:00:00Z, or one from now such as -1h or -7d")
	}
	// To Kafka, a negative time means the start or the end.
	p.target, p.time = api.ToTime, time.UnixMilli(max(when.UnixMilli(), 0))
	return nil
}

// parts returns the place as the API takes it.
func (p *position) parts() (target api.Target, offset *int64, when *time.Time) {
	switch p.target {
	case api.ToOffset:
		offset = &p.offset
	case api.ToTime:
		when = &p.time
	}
	return p.target, offset, when
}

func parseTime(text string, now time.Time) (time.Time, bool) {
	for _, layout := range timeLayouts {
		if when, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return when, true
		}
	}
	parts := relativeTime.FindStringSubmatch(text)
	if parts == nil || len(text) == 1 {
		return time.Time{}, false
	}
	days, _ := strconv.Atoi(parts[2])
	distance := time.Duration(days) * 24 * time.Hour
	if parts[3] != "" {
		rest, err := time.ParseDuration(parts[3])
		if err != nil || rest > math.MaxInt64-distance {
			return time.Time{}, false
		}
		distance += rest
	}
	if parts[1] == "-" {
		distance = -distance
	}
	return now.Add(distance), true
}
