package offsets

import (
	"encoding/binary"
	"errors"
	"maps"
	"math/bits"
	"slices"
)

// ErrUnreadable means that a stored piece is not in a form that this build knows.
var ErrUnreadable = errors.New("a stored set of offsets cannot be read")

// A stored piece is one of these bytes, and then what it says.
const (
	// asRuns is pairs of uvarints: offsets that are out, then offsets that are in.
	asRuns = 1
	// asBitmap is little-endian words.
	asBitmap = 2

	bitmapBytes = chunkOffsets / 8
)

// Track has the set note what changes from now on.
func (s *Set) Track() {
	if s.touched == nil {
		s.touched = map[int64]struct{}{}
	}
}

func (s *Set) touch(first int64) {
	if s.touched != nil {
		s.touched[first] = struct{}{}
	}
}

// Changes passes on, by where they start, the pieces that have changed since the
// last call. One that is gone has a nil value.
func (s *Set) Changes(visit func(first int64, value []byte)) {
	if len(s.touched) == 0 {
		return
	}
	for _, first := range slices.Sorted(maps.Keys(s.touched)) {
		var value []byte
		if i := s.after(first); i < len(s.pieces) && s.pieces[i].first == first {
			value = s.pieces[i].encode()
		}
		visit(first, value)
	}
	s.touched = map[int64]struct{}{}
}

func (p piece) encode() []byte {
	value := []byte{asRuns}
	if p.bits == nil {
		return binary.AppendUvarint(append(value, 0), uint64(p.count))
	}
	for at, last := int64(0), int64(0); len(value) < bitmapBytes/4; {
		if at == chunkOffsets {
			return value
		}
		in, end := p.bits.run(at)
		if in {
			value, last = binary.AppendUvarint(binary.AppendUvarint(value, uint64(at-last)), uint64(end-at)), end
		}
		at = end
	}
	value = append(make([]byte, 0, 1+bitmapBytes), asBitmap)
	for _, word := range p.bits {
		value = binary.LittleEndian.AppendUint64(value, word)
	}
	return value
}

// Load adds a stored piece, and tracks the set. Pieces come in order. They overlap
// only if a write was cut short, and are then stored afresh.
func (s *Set) Load(first int64, value []byte) error {
	var loaded Set
	if first < 0 || first >= None || first%chunkOffsets != 0 || !loaded.decode(first, value) || len(loaded.pieces) != 1 {
		return ErrUnreadable
	}
	if s.Track(); s.after(first) == len(s.pieces) {
		s.pieces, s.count = append(s.pieces, loaded.pieces[0]), s.count+loaded.count
		return nil
	}
	s.touch(first)
	for run := range loaded.Runs(All) {
		s.Add(run)
	}
	return nil
}

func (s *Set) decode(first int64, value []byte) bool {
	if len(value) == 1+bitmapBytes && value[0] == asBitmap {
		p := piece{first: first, end: first + chunkOffsets, bits: new(bitmap)}
		for i := range p.bits {
			p.bits[i] = binary.LittleEndian.Uint64(value[1+8*i:])
			p.count += int64(bits.OnesCount64(p.bits[i]))
		}
		s.replace(p)
		return true
	}
	if len(value) == 0 || value[0] != asRuns {
		return false
	}
	at, in := first, false
	for value = value[1:]; len(value) > 0; in = !in {
		n, size := binary.Uvarint(value)
		if size <= 0 || n > uint64(None-at) {
			return false
		}
		if in {
			s.Add(Range{First: at, End: at + int64(n)})
		}
		at, value = at+int64(n), value[size:]
	}
	return !in
}
