//go:build !linux

package memory

func allocateHuge(_ *Buffer, n int) []byte { return allocate(n) }

// discard leaves it to the collector, which allocated b.
func discard([]byte) {}
