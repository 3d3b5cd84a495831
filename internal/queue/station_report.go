package queue

import (
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/queue/dispatch"
)

const (
	// reportMillis is the least time between reports. Each runsPerMilli runs that
	// one had to look at add a millisecond, so that many holes cost little.
	reportMillis = 250
	runsPerMilli = 200
)

// reporter tells the shard what has been settled, if the topic's settings rely on it.
type reporter struct {
	running, tracked bool
	notBefore        int64
	// topic is the settings that were last looked at, and owed says that a report
	// is wanted even if nothing has been settled.
	topic *catalog.Topic
	owed  bool
}

func (r *reporter) due(core *dispatch.Partition) int64 {
	if r.running || !r.tracked || !r.owed && !core.Progressed() {
		return dispatch.Never
	}
	return r.notBefore
}

// report starts one if it is time, and returns when it next will be.
func (s *station) report(now int64) int64 {
	r := &s.reporter
	if topic := s.e.config.Catalog.TopicByID(s.id.Topic); topic != nil && topic != r.topic {
		r.topic, r.tracked, r.owed = topic, topic.Backlog().Tracked(), true
	}
	if due := r.due(s.core); due > now {
		return due
	}
	r.running, r.owed = true, false
	s.spawn(func() {
		defer func() { r.running = false }()
		// A subscription that is left out would lose messages.
		err := s.follow(s.life)
		progress, runs := s.core.Progress()
		if err == nil {
			err = s.flush(s.life)
		}
		if err == nil {
			err = s.unlocked(func() error { return s.e.config.Router.Consumed(s.life, s.id, s.epoch, progress) })
		}
		r.notBefore = s.e.clock.NowMillis() + reportMillis + int64(runs/runsPerMilli)
		if err != nil && s.life.Err() == nil {
			s.e.config.Logger.Warn("cannot free acknowledged messages; trying again", "partition", s.id, "error", err)
			r.owed, r.notBefore = true, r.notBefore+sweepMillis
		}
	})
	return dispatch.Never
}
