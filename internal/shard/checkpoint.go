package shard

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/clock"
	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/state"
)

const checkpointVersion = 1

// description is the last blob in a checkpoint's ledger, as JSON.
type description struct {
	Version int `json:"version"`
	// Time is the shard's clock, in Unix milliseconds.
	Time int64 `json:"time"`
	// Pause is how much longer deletion by time is to wait, in nanoseconds.
	Pause time.Duration `json:"pause,omitempty"`
	// Position is the place in the log that the table reflects.
	Position frame.Address `json:"position"`
	Files    state.Files   `json:"files"`
	Usage    usage         `json:"usage"`
	// InUse is how many partitions were in memory.
	InUse int `json:"inUse,omitempty"`
}

// checkpoint saves the state table, and lets go of every ledger that neither it
// nor the log after it needs. Until then nothing that upkeep did to the table
// counts: a crash undoes it, and it is done again.
func (s *Shard) checkpoint(ctx context.Context) error {
	began, logged := time.Now(), s.loggedBytes.Load()
	at, err := s.flush()
	if err != nil {
		return err
	}
	if err := s.log.Synced(ctx, at); err != nil {
		return err
	}
	key, err := s.config.Ledgers.Keys.Cluster()
	if err != nil {
		return err
	}
	side, err := s.log.NewSide(ctx, frame.Checkpoint)
	if err != nil {
		return err
	}
	defer side.Close()
	s.mu.Lock()
	inUse := len(s.parts)
	s.mu.Unlock()
	write := func(r io.Reader) (catalog.Blob, error) { return side.WriteBlob(ctx, r, key) }
	err = s.table.Save(write, func(files state.Files) error {
		text, err := json.Marshal(description{checkpointVersion, s.clock.NowMillis(), s.clock.PauseLeft(), at, files, s.upkeep.usage, inUse})
		if err != nil {
			return err
		}
		// It says only where things lie, and stays readable for recovery.
		blob, err := side.WriteBlob(ctx, bytes.NewReader(text), nil)
		if err != nil {
			return err
		}
		if err := side.Seal(ctx); err != nil {
			return err
		}
		return s.log.Trim(ctx, blob, at, append(s.needed(), side.ID()))
	})
	if err != nil {
		return err
	}
	s.upkeep.savedAt, s.upkeep.savedBytes = time.Now(), logged
	s.config.Metrics.checkpointSeconds.Observe(time.Since(began).Seconds())
	return nil
}

// needed returns the ledgers that hold live batches or table files.
func (s *Shard) needed() []catalog.LedgerID {
	return slices.AppendSeq(s.table.Ledgers(), maps.Keys(s.upkeep.usage))
}

// tailBytes returns how much a take-over would have to replay.
func (s *Shard) tailBytes() int64 { return s.loggedBytes.Load() - s.upkeep.savedBytes }

// restore opens the state table as of the log's checkpoint.
func (s *Shard) restore(ctx context.Context) (err error) {
	checkpoints := s.log.Checkpoints()
	s.clock = clock.New(s.config.Tuning.Now, s.logger)
	saved := description{Usage: usage{}}
	if len(checkpoints) > 0 {
		if saved, err = s.describe(ctx, checkpoints[0]); err != nil {
			return err
		}
	}
	s.upkeep.usage = saved.Usage
	switch s.table, err = s.openTable(saved); {
	case err != nil:
		return err
	case len(checkpoints) > 1:
		return s.absorb(ctx, checkpoints[1])
	case saved.InUse >= preloadParts:
		return s.preload(ctx)
	}
	return nil
}

func (s *Shard) describe(ctx context.Context, c catalog.Checkpoint) (d description, err error) {
	text := make([]byte, c.Blob.Size)
	if err := s.config.Ledgers.ReadBlob(ctx, c.Blob, text, 0); err != nil {
		return d, fmt.Errorf("read the checkpoint: %w", err)
	}
	if err := json.Unmarshal(text, &d); err != nil || d.Version != checkpointVersion {
		return d, fmt.Errorf("a checkpoint of version %d: %w", d.Version, errors.Join(err, frame.ErrVersion))
	}
	s.clock.Recall(d.Time, d.Pause)
	return d, nil
}

func (s *Shard) openTable(d description) (*state.Table, error) {
	return state.Open(s.log.Life(), state.Config{
		Files: d.Files, Blobs: s.config.Ledgers, Cache: s.config.Cache, Logger: s.logger, Damaged: s.log.Fail,
	})
}

// absorb completes a merge, by replacing whatever the table has in the other
// parent's range with that parent's rows.
func (s *Shard) absorb(ctx context.Context, other catalog.Checkpoint) (err error) {
	saved, err := s.describe(ctx, other)
	if err != nil {
		return err
	}
	table, err := s.openTable(saved)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, table.Close()) }()
	lower := binary.BigEndian.AppendUint32(nil, other.Range.First)
	upper := append(binary.BigEndian.AppendUint32(nil, other.Range.Last), bytes.Repeat([]byte{rowsEnd}, partitionKeyBytes)...)
	for done := false; !done; {
		if done, err = s.purge(lower, upper, foreign); err != nil {
			return err
		}
	}
	for lower != nil {
		from := lower
		lower = nil
		err := s.write(func(c changes) error {
			return scan(table, from, upper, func(key, value []byte) bool {
				if c.Len() > flushBytes {
					lower = bytes.Clone(key)
					return false
				}
				c.set(key, value)
				if key[partitionKeyBytes] == rowIndex {
					s.upkeep.usage.add(decodeChunk(nil, value))
				}
				return true
			})
		})
		if err != nil {
			return err
		}
	}
	for id, sh := range saved.Usage {
		if mine := s.upkeep.usage[id]; mine != nil {
			mine.Foreign = max(mine.Foreign, sh.Foreign)
		}
	}
	return nil
}
