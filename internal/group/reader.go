package group

import (
	"encoding/binary"
	"time"
)

// reader takes fields off the front of some bytes. Once it has run out, it sets
// failed and returns zeros.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) finished() bool { return !r.failed && len(r.rest) == 0 }

func (r *reader) take(n uint64) []byte {
	if r.failed || n > uint64(len(r.rest)) {
		r.failed = true
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) fixed(width uint64) (n uint64) {
	for _, b := range r.take(width) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (r *reader) byte() byte   { return byte(r.fixed(1)) }
func (r *reader) int16() int16 { return int16(r.fixed(2)) }
func (r *reader) int32() int32 { return int32(r.fixed(4)) }
func (r *reader) int64() int64 { return int64(r.fixed(8)) }
func (r *reader) text() []byte { return r.take(r.count()) }

func (r *reader) millis() time.Duration { return time.Duration(r.count()) * time.Millisecond }

func (r *reader) count() uint64 {
	n, width := binary.Uvarint(r.rest)
	if width <= 0 {
		r.failed = true
		return 0
	}
	r.rest = r.rest[width:]
	return n
}
