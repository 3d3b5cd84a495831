package memory

import "sync/atomic"

// The first touch of a huge page can take ten milliseconds in a virtual machine, and
// a shard makes it under its mutex. So while the process grows, one page is kept ready.
var (
	spare     atomic.Pointer[Buffer]
	preparing atomic.Bool
)

// newHugePage returns a new buffer of HugeBytes, and has the next one made.
func newHugePage() *Buffer {
	b := spare.Swap(nil)
	if b == nil {
		b = new(Buffer)
		b.Bytes = allocateHuge(b, HugeBytes)
	}
	if preparing.CompareAndSwap(false, true) {
		// Nobody waits for this: it belongs to the process, and blocks on nothing.
		go func() {
			defer preparing.Store(false)
			next := new(Buffer)
			next.Bytes = allocateHuge(next, HugeBytes)
			populate(next.Bytes)
			spare.Store(next)
		}()
	}
	return b
}
