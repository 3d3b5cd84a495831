package record

import (
	"context"
	"errors"
	"fmt"

	"github.com/millrace-io/millrace/internal/memory"
)

// MaxExpandedBytes is the most that a compressed batch's records may occupy once
// expanded. A node with a smaller memory budget accepts only that much.
const MaxExpandedBytes = 128 << 20

// errNoRoom means that a decoder's output buffer was too small.
var errNoRoom = errors.New("no room to expand")

// plain is a batch's records, uncompressed.
type plain struct {
	bytes  []byte
	buffer *memory.Buffer // nil if bytes lies in the batch itself
	pool   *memory.Pool
	claim  int64
}

func (p plain) release() {
	if p.buffer != nil {
		p.buffer.Release()
		p.pool.Release(p.claim)
	}
}

// expand returns the batch's records. When its guess at their size is too small
// it starts over with a larger one, rather than wait while holding memory.
func (b Batch) expand(limitBytes int64) (plain, error) {
	source, id := b[HeaderBytes:], int(b.attributes()&codecBits)
	if id == 0 {
		return plain{bytes: source}, nil
	}
	if id >= len(codecs) {
		return plain{}, fmt.Errorf("%w: unknown compression codec %d", ErrInvalid, id)
	}
	const usualRatio, smallest = 8, 64 << 10
	size := min(max(int64(len(source))*usualRatio, smallest), limitBytes)
	for {
		p := plain{pool: memory.Adopted().Expansions, claim: memory.Footprint(int(size)) + decoderBytes(id, source)}
		if err := p.pool.Acquire(context.Background(), p.claim); err != nil {
			return plain{}, err
		}
		p.buffer = memory.Get(int(size))
		n, err := codecs[id].decode(p.buffer.Bytes[:size:size], source)
		if err == nil {
			p.bytes = p.buffer.Bytes[:n]
			return p, nil
		}
		p.release()
		switch {
		case !errors.Is(err, errNoRoom):
			return plain{}, fmt.Errorf("%w: %s: %w", ErrInvalid, codecs[id].name, err)
		case size == limitBytes:
			return plain{}, fmt.Errorf("%w of %d bytes", ErrExpansion, limitBytes)
		}
		size = min(size*usualRatio, limitBytes)
	}
}
