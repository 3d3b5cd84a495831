package memory

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// allocateHuge maps n bytes outside the Go heap, where they do not count towards
// the collector's headroom, until owner is freed or unreachable. It asks for huge
// pages: a direct write from those reaches the disk in a few long segments
// instead of one for each 4 KiB, which can double its rate.
func allocateHuge(owner *Buffer, n int) []byte {
	makeRoom(n)
	mapping, err := unix.Mmap(-1, 0, n+HugeBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return allocate(n)
	}
	countMapped(n)
	unmap := func(mapping []byte) {
		_ = unix.Munmap(mapping) // fails only for what is not a mapping
		countMapped(-n)
	}
	cleanup := runtime.AddCleanup(owner, unmap, mapping)
	owner.unmap = func() {
		cleanup.Stop()
		unmap(mapping)
	}
	b := align(mapping, n, HugeBytes)
	_ = unix.Madvise(b, unix.MADV_HUGEPAGE) // without them it is only slower
	return b
}

// populate has the system back b with memory now. Before Linux 5.14 it cannot.
func populate(b []byte) { _ = unix.Madvise(b, unix.MADV_POPULATE_WRITE) }
