package memory

import (
	"runtime/debug"
	"sync"
)

// mapped counts the bytes of buffers that lie outside the Go heap, idle or not.
var mapped struct {
	sync.Mutex
	bytes, processLimit int64
}

// LimitProcess keeps Go's soft memory limit at limitBytes less the buffers that
// the collector cannot see.
func LimitProcess(limitBytes int64) {
	mapped.Lock()
	mapped.processLimit = limitBytes
	mapped.Unlock()
	countMapped(0)
}

// MappedBytes returns the size of the buffers that lie outside the Go heap.
func MappedBytes() int64 {
	mapped.Lock()
	defer mapped.Unlock()
	return mapped.bytes
}

func countMapped(change int) {
	mapped.Lock()
	defer mapped.Unlock()
	if mapped.bytes += int64(change); mapped.processLimit > 0 {
		// With less than this the collector would run without pause, and free nothing.
		debug.SetMemoryLimit(max(mapped.processLimit-mapped.bytes, mapped.processLimit/4))
	}
}
