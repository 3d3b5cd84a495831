package memory

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// allocateHuge maps n bytes outside the Go heap, where they do not count towards
// the collector's headroom, for as long as owner is reachable. It asks for huge
// pages: a direct write from those reaches the disk in a few long segments
// instead of one for each 4 KiB, which can double its rate.
func allocateHuge(owner *Buffer, n int) []byte {
	mapping, err := unix.Mmap(-1, 0, n+HugeBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return allocate(n)
	}
	runtime.AddCleanup(owner, func(mapping []byte) { _ = unix.Munmap(mapping) }, mapping)
	b := align(mapping, n, HugeBytes)
	_ = unix.Madvise(b, unix.MADV_HUGEPAGE) // without them it is only slower
	return b
}

// discard frees b's pages now. The collector sees none of their weight, so it
// could be minutes before it unmapped them.
func discard(b []byte) { _ = unix.Madvise(b, unix.MADV_DONTNEED) }
