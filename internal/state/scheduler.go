package state

import (
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// scheduler starts compactions only from grant, one at a time. Pebble's own
// would make Open wait for one, and retry a failed one without pause.
type scheduler struct {
	db      pebble.DBForCompaction
	running atomic.Bool
}

func (s *scheduler) grant() {
	if !s.running.CompareAndSwap(false, true) {
		return
	}
	if waiting, _ := s.db.GetWaitingCompaction(); !waiting || !s.db.Schedule(s) {
		s.running.Store(false)
	}
}

func (s *scheduler) Register(_ int, db pebble.DBForCompaction)       { s.db = db }
func (s *scheduler) Done()                                           { s.running.Store(false) }
func (*scheduler) TrySchedule() (bool, pebble.CompactionGrantHandle) { return false, nil }
func (*scheduler) Unregister()                                       {}
func (*scheduler) UpdateGetAllowedWithoutPermission()                {}
func (*scheduler) Started()                                          {}
func (*scheduler) MeasureCPU(pebble.CompactionGoroutineKind)         {}
func (*scheduler) CumulativeStats(pebble.CompactionGrantHandleStats) {}
