package record

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/millrace-io/millrace/internal/memory"
)

const (
	// MaxExpandedBytes is the most that a compressed batch's records may
	// occupy once expanded.
	MaxExpandedBytes = 128 << 20
	// decoderBytes is what the hungriest decoder, LZ4's, holds while it works.
	decoderBytes = 8 << 20
)

// expansions bounds the memory of all expansions in the process. It is apart
// from a node's budget because callers already hold some of that, and would
// deadlock waiting for more. No holder waits for anything, so a turn comes soon.
var expansions = memory.NewPool(MaxExpandedBytes + int64(runtime.GOMAXPROCS(0))*2*decoderBytes)

// errNoRoom means that a decoder's output buffer was too small.
var errNoRoom = errors.New("no room to expand")

// plain is a batch's records, uncompressed.
type plain struct {
	bytes  []byte
	buffer *memory.Buffer // nil if bytes lies in the batch itself
}

func (p plain) release() {
	if p.buffer != nil {
		expansions.Release(int64(len(p.buffer.Bytes)) + decoderBytes)
		p.buffer.Release()
	}
}

// expand returns the batch's records. When its guess at their size is too small
// it starts over with a larger one, rather than wait while holding memory.
func (b Batch) expand() (plain, error) {
	source, id := b[HeaderBytes:], int(b.attributes()&codecBits)
	if id == 0 {
		return plain{bytes: source}, nil
	}
	if id >= len(codecs) {
		return plain{}, fmt.Errorf("%w: unknown compression codec %d", ErrInvalid, id)
	}
	const usualRatio, smallest = 8, 64 << 10
	size := min(max(int64(len(source))*usualRatio, smallest), MaxExpandedBytes)
	for {
		if err := expansions.Acquire(context.Background(), size+decoderBytes); err != nil {
			return plain{}, err
		}
		p := plain{buffer: memory.Get(int(size))}
		n, err := codecs[id].decode(p.buffer.Bytes[:size:size], source)
		if err == nil {
			p.bytes = p.buffer.Bytes[:n]
			return p, nil
		}
		p.release()
		switch {
		case !errors.Is(err, errNoRoom):
			return plain{}, fmt.Errorf("%w: %s: %w", ErrInvalid, codecs[id].name, err)
		case size == MaxExpandedBytes:
			return plain{}, ErrExpansion
		}
		size = min(size*usualRatio, MaxExpandedBytes)
	}
}
