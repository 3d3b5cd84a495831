package memory

import (
	"math/bits"
	"sync"
	"sync/atomic"
	"unsafe"
)

// Alignment is what direct I/O asks of addresses, lengths and file positions.
const Alignment = 4096

// AlignUp rounds n up to a multiple of Alignment.
func AlignUp[N int | int64](n N) N { return (n + Alignment - 1) &^ (Alignment - 1) }

// Buffer is an aligned run of bytes that is reused once its last holder has
// released it. A new buffer holds whatever its last user left there.
type Buffer struct {
	// Bytes has the length asked of Get, and a capacity of Footprint(length).
	Bytes []byte

	refs    atomic.Int32
	charged *Pool
}

// recycled holds idle buffers by size class: four classes to each doubling, so
// that at most a fifth of a large buffer is waste.
var recycled [4 * 64]sync.Pool

func sizeClass(n int) (class, capacity int) {
	pages := max(1, AlignUp(n)/Alignment)
	shift := max(0, bits.Len(uint(pages-1))-3)
	steps := (pages-1)>>shift + 1
	return 4*shift + steps, steps << shift * Alignment
}

// Footprint returns the bytes that a buffer of length n occupies.
func Footprint(n int) int64 {
	_, capacity := sizeClass(n)
	return int64(capacity)
}

// Get returns a buffer of length n with one holder.
func Get(n int) *Buffer {
	class, capacity := sizeClass(n)
	b, ok := recycled[class].Get().(*Buffer)
	if !ok {
		b = &Buffer{Bytes: allocate(capacity)}
	}
	b.Bytes = b.Bytes[:n]
	b.refs.Store(1)
	return b
}

func allocate(n int) []byte {
	b := make([]byte, n)
	if misalignment(b) == 0 {
		return b
	}
	b = make([]byte, n+Alignment)
	skip := (Alignment - misalignment(b)) % Alignment
	return b[skip : skip+n : skip+n]
}

func misalignment(b []byte) int {
	return int(uintptr(unsafe.Pointer(unsafe.SliceData(b))) % Alignment)
}

// Charge makes the buffer's last Release give its footprint back to pool, from
// which the caller has already taken it.
func (b *Buffer) Charge(pool *Pool) { b.charged = pool }

// Charged reports whether Charge has been called.
func (b *Buffer) Charged() bool { return b.charged != nil }

// Hold adds a holder. Only a holder may call it.
func (b *Buffer) Hold() { b.refs.Add(1) }

// Release removes a holder, who must not touch the bytes again.
func (b *Buffer) Release() {
	switch refs := b.refs.Add(-1); {
	case refs > 0:
		return
	case refs < 0:
		panic("memory: buffer released more often than held")
	}
	if b.charged != nil {
		b.charged.Release(int64(cap(b.Bytes)))
		b.charged = nil
	}
	class, _ := sizeClass(cap(b.Bytes))
	recycled[class].Put(b)
}

// Aligned reports whether b's address and length suit direct I/O.
func Aligned(b []byte) bool { return len(b)%Alignment == 0 && misalignment(b) == 0 }
