// Package offsets holds sets of a partition's offsets, and small numbers by offset.
//
// A set is a sorted list of pieces. A piece is a run of whole chunks, however many,
// or one chunk's bitmap. So a set costs nothing for a stretch that is all in or all
// out, and a bit for each offset elsewhere. Each piece is stored as one row, and a
// set can say which have changed. Nothing here is safe for concurrent use.
package offsets

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/millrace-io/millrace/internal/partition"
)

// Range is the offsets from First up to End.
type Range = partition.Range

// None lies past every offset.
const None int64 = 1 << 62

// All is every offset.
var All = Range{End: None}

// One returns the range of one offset.
func One(offset int64) Range { return Range{First: offset, End: offset + 1} }

// Append adds r to ranges, as part of the last if it follows on.
func Append(ranges []Range, r Range) []Range {
	if n := len(ranges); n > 0 && ranges[n-1].End == r.First {
		ranges[n-1].End = r.End
		return ranges
	}
	return append(ranges, r)
}

const chunkOffsets = 4096

type bitmap [chunkOffsets / 64]uint64

// change sets or clears the bits from first up to end, and returns how many it flipped.
func (b *bitmap) change(first, end int64, in bool) (flipped int64) {
	for first < end {
		n := min(end, first|63+1) - first
		mask, word := ^uint64(0)>>(64-n)<<(first&63), &b[first>>6]
		if in {
			mask &^= *word
		} else {
			mask &= *word
		}
		*word ^= mask
		first, flipped = first+n, flipped+int64(bits.OnesCount64(mask))
	}
	return flipped
}

// run returns whether a bit is set, and the next that differs from it.
func (b *bitmap) run(at int64) (in bool, end int64) {
	var flip uint64
	if in = b[at>>6]>>(at&63)&1 == 1; in {
		flip = ^flip
	}
	for ; at < chunkOffsets; at = at | 63 + 1 {
		if differing := (b[at>>6] ^ flip) >> (at & 63); differing != 0 {
			return in, at + int64(bits.TrailingZeros64(differing))
		}
	}
	return in, chunkOffsets
}

// piece is never empty. It has bits unless it is full.
type piece struct {
	first, end, count int64
	bits              *bitmap
}

func full(first, end int64) piece { return piece{first: first, end: end, count: end - first} }

// Set is empty at its zero value.
type Set struct {
	pieces []piece
	count  int64
	// touched, once Track has made it, has the starts of pieces that changed.
	touched map[int64]struct{}
}

// Len returns how many offsets the set has.
func (s *Set) Len() int64 { return s.count }

// after returns the index of the first piece that ends past offset.
func (s *Set) after(offset int64) int {
	low, high := 0, len(s.pieces)
	for low < high {
		if middle := (low + high) / 2; s.pieces[middle].end <= offset {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// Has reports whether the set has an offset.
func (s *Set) Has(offset int64) bool {
	i := s.after(offset)
	if i == len(s.pieces) || offset < s.pieces[i].first {
		return false
	}
	b, at := s.pieces[i].bits, offset-s.pieces[i].first
	return b == nil || b[at>>6]>>(at&63)&1 == 1
}

// At returns whether the set has an offset, and the next of which the opposite is
// true, or None.
func (s *Set) At(offset int64) (in bool, end int64) {
	end = offset
	for i := s.after(offset); i < len(s.pieces); i++ {
		p := &s.pieces[i]
		if end < p.first {
			if in {
				return true, end
			}
			end = p.first
		}
		here, next := true, p.end
		if p.bits != nil {
			here, next = p.bits.run(end - p.first)
			next += p.first
		}
		if end > offset && here != in {
			return in, end
		}
		if in, end = here, next; end < p.end {
			return in, end
		}
	}
	if in {
		return true, end
	}
	return false, None
}

// NextIn returns the first offset from here on that the set has, or None.
func (s *Set) NextIn(from int64) int64 {
	if in, end := s.At(from); !in {
		return end
	}
	return from
}

// NextOut returns the first offset from here on that the set lacks.
func (s *Set) NextOut(from int64) int64 {
	if in, end := s.At(from); in {
		return end
	}
	return from
}

// Runs yields the parts of r that are in the set, which may be changed meanwhile.
func (s *Set) Runs(r Range) iter.Seq[Range] { return s.parts(r, true) }

// Gaps is Runs for the parts that are not.
func (s *Set) Gaps(r Range) iter.Seq[Range] { return s.parts(r, false) }

func (s *Set) parts(r Range, wanted bool) iter.Seq[Range] {
	return func(yield func(Range) bool) {
		for at := r.First; at < r.End; {
			in, end := s.At(at)
			if end = min(end, r.End); in == wanted && !yield(Range{First: at, End: end}) {
				return
			}
			at = end
		}
	}
}

// Add puts offsets in the set.
func (s *Set) Add(r Range) { s.change(r, true) }

// Remove takes offsets out of the set.
func (s *Set) Remove(r Range) {
	if s.count > 0 {
		s.change(r, false)
	}
}

func (s *Set) change(r Range, in bool) {
	for at := r.First; at < r.End; {
		chunk := at &^ (chunkOffsets - 1)
		end := r.End &^ (chunkOffsets - 1)
		switch {
		case at > chunk || end == chunk:
			end = min(r.End, chunk+chunkOffsets)
			s.changeChunk(chunk, at-chunk, end-chunk, in)
		case in && s.NextOut(at) < end:
			s.replace(full(at, end))
		case !in && s.NextIn(at) < end:
			s.replace(piece{first: at, end: end})
		}
		at = end
	}
}

func (s *Set) changeChunk(chunk, first, end int64, in bool) {
	i := s.after(chunk)
	found := i < len(s.pieces) && s.pieces[i].first <= chunk
	if !found || s.pieces[i].bits == nil {
		if found == in {
			return
		}
		p := piece{first: chunk, end: chunk + chunkOffsets, bits: new(bitmap)}
		if found {
			p.count = p.bits.change(0, chunkOffsets, true) - p.bits.change(first, end, false)
		} else {
			p.count = p.bits.change(first, end, true)
		}
		s.replace(p)
		return
	}
	p := &s.pieces[i]
	gained := p.bits.change(first, end, in)
	if gained == 0 {
		return
	}
	if !in {
		gained = -gained
	}
	p.count, s.count = p.count+gained, s.count+gained
	if s.touch(chunk); p.count == 0 || p.count == chunkOffsets {
		s.replace(piece{first: p.first, end: p.end, count: p.count})
	}
}

// replace makes the set equal p, which may be empty, within p's chunks.
func (s *Set) replace(p piece) {
	// Pieces that only adjoin are taken too, so that runs can be joined.
	from := s.after(p.first - 1)
	to := from
	for ; to < len(s.pieces) && s.pieces[to].first <= p.end; to++ {
		s.count -= s.pieces[to].count
		s.touch(s.pieces[to].first)
	}
	var room [3]piece
	pieces := room[:0]
	add := func(p piece) {
		if s.count += p.count; p.count == 0 {
			return
		}
		if n := len(pieces) - 1; n >= 0 && pieces[n].end == p.first && pieces[n].bits == nil && p.bits == nil {
			pieces[n] = full(pieces[n].first, p.end)
			return
		}
		pieces = append(pieces, p)
		s.touch(p.first)
	}
	if from < to && s.pieces[from].first < p.first {
		add(s.pieces[from].within(0, p.first))
	}
	add(p)
	if from < to && s.pieces[to-1].end > p.end {
		add(s.pieces[to-1].within(p.end, None))
	}
	s.pieces = slices.Replace(s.pieces, from, to, pieces...)
}

// within returns a piece's part between two chunk boundaries, which is not empty.
func (p piece) within(first, end int64) piece {
	if p.bits != nil {
		return p
	}
	return full(max(p.first, first), min(p.end, end))
}

// Clone returns a copy, which is not tracked.
func (s *Set) Clone() Set {
	c := Set{pieces: slices.Clone(s.pieces), count: s.count}
	for i, p := range c.pieces {
		if p.bits != nil {
			c.pieces[i].bits = new(*p.bits)
		}
	}
	return c
}
