package store

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/disk"
	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/memory"
)

// The marks file has two slots, written in turn, so that a torn write leaves
// the one before. Little-endian:
//
//	0 CRC of the rest   4 version   6 count   8 serial   16 metadata revision
//	24 count times: ledger (8), length (8), running checksum (4)
const (
	marksName        = "marks"
	marksVersion     = 1
	marksSlotBytes   = 4 * memory.Alignment
	marksHeaderBytes = 24
	markBytes        = 20
	maxMarks         = (marksSlotBytes - marksHeaderBytes) / markBytes
)

type endsByLedger = map[catalog.LedgerID]frame.End

// marks is what a disk knows for certain, a little late: how much of each
// unsealed replica was synced, which tells damage from a torn tail and spares a
// fence from reading whole files, and how far the metadata store has come.
type marks struct {
	revision int64
	ends     endsByLedger
}

type marksFile struct {
	file   disk.File
	serial uint64
	saved  marks
}

func openMarks(dir disk.Dir) (*marksFile, marks, error) {
	f, err := dir.Open(marksName, disk.Direct)
	if errors.Is(err, fs.ErrNotExist) {
		f, err = dir.Create(marksName, disk.Direct)
	}
	if err != nil {
		return nil, marks{}, err
	}
	m := &marksFile{file: f}
	slot := memory.Get(marksSlotBytes)
	defer slot.Release()
	for i := range int64(2) {
		n, err := f.ReadAt(slot.Bytes, i*marksSlotBytes)
		if err != nil && !errors.Is(err, io.EOF) {
			return m, marks{}, err
		}
		if n == marksSlotBytes {
			if err := m.decode(slot.Bytes); err != nil {
				return m, marks{}, err
			}
		}
	}
	return m, m.saved, nil
}

// decode adopts a slot if it is intact and the newest so far.
func (m *marksFile) decode(slot []byte) error {
	le := binary.LittleEndian
	if le.Uint32(slot) != frame.Checksum(slot[4:]) {
		return nil
	}
	count, serial := int(le.Uint16(slot[6:])), le.Uint64(slot[8:])
	if le.Uint16(slot[4:]) != marksVersion || count > maxMarks {
		return frame.ErrVersion
	}
	if serial < m.serial {
		return nil
	}
	m.serial, m.saved = serial, marks{revision: int64(le.Uint64(slot[16:])), ends: endsByLedger{}}
	for mark := range slices.Chunk(slot[marksHeaderBytes:][:count*markBytes], markBytes) {
		m.saved.ends[catalog.LedgerID(le.Uint64(mark))] = frame.End{Length: int64(le.Uint64(mark[8:])), Checksum: le.Uint32(mark[16:])}
	}
	return nil
}

func (m *marksFile) save(now marks) error {
	if now.revision == m.saved.revision && maps.Equal(now.ends, m.saved.ends) {
		return nil
	}
	ids := slices.Sorted(maps.Keys(now.ends))
	ids = ids[max(0, len(ids)-maxMarks):]

	slot := memory.Get(marksSlotBytes)
	defer slot.Release()
	clear(slot.Bytes)
	le := binary.LittleEndian
	b := le.AppendUint16(slot.Bytes[:4], marksVersion)
	b = le.AppendUint16(b, uint16(len(ids)))
	b = le.AppendUint64(b, m.serial+1)
	b = le.AppendUint64(b, uint64(now.revision))
	for _, id := range ids {
		b = le.AppendUint64(b, uint64(id))
		b = le.AppendUint64(b, uint64(now.ends[id].Length))
		b = le.AppendUint32(b, now.ends[id].Checksum)
	}
	le.PutUint32(slot.Bytes, frame.Checksum(slot.Bytes[4:]))
	if err := writeSynced(m.file, slot.Bytes, int64((m.serial+1)%2)*marksSlotBytes); err != nil {
		return err
	}
	m.serial, m.saved = m.serial+1, now
	return nil
}
