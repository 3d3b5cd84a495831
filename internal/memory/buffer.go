package memory

import (
	"math/bits"
	"runtime"
	"sync/atomic"
	"unsafe"
)

// Alignment is what direct I/O asks of addresses, lengths and file positions.
const Alignment = 4096

// AlignUp rounds n up to a multiple of Alignment.
func AlignUp[N int | int64](n N) N { return (n + Alignment - 1) &^ (Alignment - 1) }

// Buffer is an aligned run of bytes that is reused once its last holder has
// released it. A new buffer holds whatever its last user left there. Its bytes
// may lie outside the Go heap, so a slice of them does not keep them alive.
type Buffer struct {
	// Bytes has the length asked of Get, and a capacity of Footprint(length).
	Bytes []byte

	refs    atomic.Int32
	charged *Pool
	// unmap is set if Bytes lies outside the Go heap.
	unmap func()
}

// HugeBytes is the size of a huge page, and the best size for a buffer that is
// written to disk.
const HugeBytes = 2 << 20

// maxRecycledBytes is the largest buffer that is reused. A larger one has just
// the size asked for, and its pages go back to the system when it is released.
const maxRecycledBytes = 32 << 20

// sizeClass rounds n up. Up to half a huge page there are four classes to each
// doubling, so that at most a fifth of a buffer is waste. Above that there is one,
// so that few large buffers lie idle.
func sizeClass(n int) (class, capacity int) {
	if n > maxRecycledBytes {
		return 0, AlignUp(n) // class 0 is always empty
	}
	if n > HugeBytes/2 {
		n = 1 << bits.Len(uint(n-1))
	}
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
	b := takeIdle(class, capacity)
	switch {
	case b != nil:
	case capacity == HugeBytes:
		b = newHugePage()
	case capacity > HugeBytes:
		b = new(Buffer)
		b.Bytes = allocateHuge(b, capacity)
	default:
		b = &Buffer{Bytes: allocate(capacity)}
	}
	b.Bytes = b.Bytes[:n]
	b.refs.Store(1)
	return b
}

func allocate(n int) []byte {
	if b := make([]byte, n); Aligned(b) {
		return b
	}
	return align(make([]byte, n+Alignment), n, Alignment)
}

// align returns the first n bytes of b that start at a multiple of to.
func align(b []byte, n, to int) []byte {
	skip := int(-address(b) % uintptr(to))
	return b[skip : skip+n : skip+n]
}

func address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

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
	// The next claimant should find these bytes idle or gone.
	if pool := b.charged; pool != nil {
		defer pool.Release(int64(cap(b.Bytes)))
		b.charged = nil
	}
	if cap(b.Bytes) > maxRecycledBytes {
		b.free()
		return
	}
	putIdle(b)
}

// free gives back an idle buffer's pages now. The collector sees none of their
// weight, so it could be minutes before it did.
func (b *Buffer) free() {
	if b.unmap != nil {
		b.unmap()
	}
	runtime.KeepAlive(b) // or its cleanup could unmap them too
}

// Aligned reports whether b's address and length suit direct I/O.
func Aligned(b []byte) bool { return len(b)%Alignment == 0 && address(b)%Alignment == 0 }
