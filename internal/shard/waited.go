package shard

import (
	"time"

	"github.com/millrace-io/millrace/internal/partition"
)

// Waited returns how long ago the batch at or after an offset was stored, or zero
// if there is none. Retention goes by this, whatever its timestamps say.
func (s *Shard) Waited(id partition.ID, offset int64) (waited time.Duration, err error) {
	v, err := s.look(id)
	if err != nil {
		return 0, err
	}
	defer s.tableUsers.Done()
	err = s.each(v, offset, func(sp span) bool {
		waited = time.Duration(max(0, s.clock.NowMillis()-sp.appended)) * time.Millisecond
		return false
	})
	return waited, err
}
