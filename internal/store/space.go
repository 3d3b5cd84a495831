package store

import (
	"errors"
	"io/fs"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace-io/millrace/internal/disk"
)

const (
	ballastName     = "ballast"
	maxBallastBytes = 64 << 20
)

// Space is how full a disk is.
type Space struct {
	FreeBytes  int64 `json:"freeBytes"`
	TotalBytes int64 `json:"totalBytes"`
	// Full means that only the reserve is left: publishes are refused, and
	// everything that frees space goes on.
	Full bool `json:"full,omitempty"`
	// ReserveBytes is the free space below which it is Full.
	ReserveBytes int64   `json:"reserveBytes,omitempty"`
	Filling      Filling `json:"filling,omitzero"`
}

// space tracks free bytes between measurements by subtracting what we write.
// The reserve protects us from ourselves. The ballast, an empty file that holds
// some space and is dropped in need, protects us from other programs.
type space struct {
	dir         disk.Dir
	logger      *slog.Logger
	free, total atomic.Int64
	// filled stays set until there is real room again, so that the little that
	// upkeep frees does not let a publish through now and then.
	filled  atomic.Bool
	filling atomic.Pointer[Filling]

	mu         sync.Mutex
	hasBallast bool
	wasFull    bool
	trend      trend
}

func (s *space) start(dir disk.Dir, logger *slog.Logger, hasBallast bool) {
	s.dir, s.logger, s.hasBallast = dir, logger, hasBallast
	s.measure()
}

// reserve is 2% of the disk, but from 256 MiB to 4 GiB, and at most a quarter.
func (s *space) reserve() int64 {
	total := s.total.Load()
	return min(max(total/50, 256<<20), 4<<30, total/4)
}

func (s *space) full() bool {
	if s.free.Load() < s.reserve() {
		s.filled.Store(true)
	}
	return s.filled.Load()
}

func (s *space) measure() {
	s.mu.Lock()
	defer s.mu.Unlock()
	free, total, err := s.dir.Space()
	if err != nil {
		s.logger.Warn("cannot measure free space", "error", err)
		return
	}
	s.total.Store(total)
	s.free.Store(free)
	s.trend.add(time.Now(), free)
	s.filling.Store(new(s.trend.filling(free - s.reserve())))
	if free >= s.reserve()+s.reserve()/4 {
		s.filled.Store(false)
	}
	ballast := min(s.reserve()/4, maxBallastBytes)
	switch {
	case s.hasBallast && free < ballast:
		if err := s.dir.Remove(ballastName); err == nil || errors.Is(err, fs.ErrNotExist) {
			s.hasBallast = false
		}
	case !s.hasBallast && free > s.reserve()+2*ballast:
		if f, err := s.dir.Create(ballastName, disk.Cached); err == nil {
			s.hasBallast = true
			if err := errors.Join(f.Allocate(ballast), f.Close()); err != nil {
				s.logger.Warn("cannot set space aside for a full disk", "error", err)
			}
		}
	}
	if full := s.full(); full != s.wasFull {
		s.wasFull = full
		if full {
			s.logger.Warn("the disk is full and takes no more publishes", "freeBytes", free, "reserveBytes", s.reserve())
		} else {
			s.logger.Info("the disk has room again", "freeBytes", free)
		}
	}
}

// react makes room at once if err says that there is none, and returns err.
func (s *space) react(err error) error {
	if errors.Is(err, disk.ErrNoSpace) {
		s.measure()
	}
	return err
}

// Space returns how full the disk is.
func (s *Store) Space() Space {
	space := Space{FreeBytes: max(0, s.space.free.Load()), TotalBytes: s.space.total.Load(), Full: s.space.full(), ReserveBytes: s.space.reserve()}
	if filling := s.space.filling.Load(); filling != nil {
		space.Filling = *filling
	}
	return space
}
