//go:build !linux

package memory

func allocateHuge(_ *Buffer, n int) []byte { return allocate(n) }

func populate([]byte) {}
