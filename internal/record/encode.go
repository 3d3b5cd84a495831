package record

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/golang/snappy"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// These compress what is left of a batch after Filter.

type streamEncoder interface {
	io.WriteCloser
	Reset(io.Writer)
}

func encodeWith(fresh func() streamEncoder) func([]byte) ([]byte, error) {
	pool := sync.Pool{New: func() any { return fresh() }}
	return func(source []byte) ([]byte, error) {
		var out bytes.Buffer
		w := pool.Get().(streamEncoder)
		defer pool.Put(w)
		defer w.Reset(nil)
		w.Reset(&out)
		_, err := w.Write(source)
		err = errors.Join(err, w.Close())
		return out.Bytes(), err
	}
}

var encodeGzip = encodeWith(func() streamEncoder { return gzip.NewWriter(nil) })

var encodeLZ4 = encodeWith(func() streamEncoder {
	w := lz4.NewWriter(nil)
	_ = w.Apply(lz4.BlockSizeOption(lz4.Block64Kb)) // Kafka's size; a new writer cannot refuse it
	return w
})

func encodeSnappy(source []byte) ([]byte, error) { return snappy.Encode(nil, source), nil }

var zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
})

func encodeZstd(source []byte) ([]byte, error) {
	encoder, err := zstdEncoder()
	if err != nil {
		return nil, err
	}
	return encoder.EncodeAll(source, nil), nil
}
