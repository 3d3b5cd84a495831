package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/golang/snappy"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// codecs is indexed by a batch's codec bits. A decoder fills the start of into,
// or fails with errNoRoom. Each accepts only what every Kafka client can read,
// since one unreadable batch stops a partition's consumers for good.
var codecs = [...]struct {
	name   string
	decode func(into, source []byte) (int, error)
	encode func(source []byte) ([]byte, error)
}{
	1: {"gzip", decodeGzip, encodeGzip},
	2: {"snappy", decodeSnappy, encodeSnappy},
	3: {"lz4", decodeLZ4, encodeLZ4},
	4: {"zstd", decodeZstd, encodeZstd},
}

// decoderBytes is about what a decoder holds while it works. LZ4's holds two
// blocks, of the size that the frame states.
func decoderBytes(id int, source []byte) int64 {
	if codecs[id].name == "lz4" && len(source) > 5 {
		return 2 << (8 + 2*(source[5]>>4&7))
	}
	return 256 << 10
}

var errFraming = errors.New("the data is not one whole frame")

// drain reads all of r.
func drain(into []byte, r io.Reader) (int, error) {
	for n := 0; ; {
		room := into[n:]
		if len(room) == 0 {
			room = make([]byte, 1) // to tell an exact fit from an overflow
		}
		read, err := r.Read(room)
		switch n += read; {
		case n > len(into):
			return 0, errNoRoom
		case err == io.EOF: // only a bare EOF is a clean end
			return n, nil
		case err != nil:
			return 0, err
		}
	}
}

var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

func decodeGzip(into, source []byte) (int, error) {
	r, rest := gzipReaders.Get().(*gzip.Reader), bytes.NewReader(source)
	defer gzipReaders.Put(r)
	defer rest.Reset(nil)
	if err := r.Reset(rest); err != nil {
		return 0, err
	}
	r.Multistream(false)
	n, err := drain(into, r)
	if err == nil && rest.Len() > 0 {
		return 0, errFraming
	}
	return n, err
}

// decodeSnappy reads one bare block, or the Java client's "xerial" framing: a
// header, then blocks that each follow their length.
func decodeSnappy(into, source []byte) (int, error) {
	const xerialMagic, xerialHeaderBytes = "\x82SNAPPY\x00", 16
	if len(source) < xerialHeaderBytes || string(source[:len(xerialMagic)]) != xerialMagic {
		return decodeSnappyBlock(into, source)
	}
	total := 0
	for rest := source[xerialHeaderBytes:]; len(rest) > 0; {
		if len(rest) < 4 || int64(binary.BigEndian.Uint32(rest)) > int64(len(rest)-4) {
			return 0, errFraming
		}
		end := 4 + int(binary.BigEndian.Uint32(rest))
		n, err := decodeSnappyBlock(into[total:], rest[4:end])
		if err != nil {
			return 0, err
		}
		total, rest = total+n, rest[end:]
	}
	return total, nil
}

func decodeSnappyBlock(into, block []byte) (int, error) {
	n, err := snappy.DecodedLen(block)
	if err != nil {
		return 0, err
	}
	if n > len(into) {
		return 0, errNoRoom
	}
	_, err = snappy.Decode(into, block)
	return n, err
}

var lz4Readers = sync.Pool{New: func() any { return lz4.NewReader(nil) }}

func decodeLZ4(into, source []byte) (int, error) {
	if err := checkLZ4Frame(source); err != nil {
		return 0, err
	}
	r := lz4Readers.Get().(*lz4.Reader)
	defer lz4Readers.Put(r)
	defer r.Reset(nil)
	r.Reset(bytes.NewReader(source))
	return drain(into, r)
}

// checkLZ4Frame refuses what the library would read and the Java client would
// not: linked blocks, legacy frames, and anything but exactly one frame.
func checkLZ4Frame(b []byte) error {
	const (
		frameMagic    = 0x184d2204
		independent   = 0x20
		blockChecksum = 0x10
		contentSize   = 0x08
		frameChecksum = 0x04
		storedBit     = 1 << 31
	)
	if len(b) < 7 || binary.LittleEndian.Uint32(b) != frameMagic {
		return errFraming
	}
	if b[4]&independent == 0 {
		return errors.New("blocks that depend on each other are not part of the Kafka format")
	}
	optional := func(flag byte, size int64) int64 {
		if b[4]&flag == 0 {
			return 0
		}
		return size
	}
	for at := 7 + optional(contentSize, 8); at+4 <= int64(len(b)); {
		size := binary.LittleEndian.Uint32(b[at:])
		if at += 4; size == 0 {
			if at+optional(frameChecksum, 4) == int64(len(b)) {
				return nil
			}
			break
		}
		at += int64(size&^storedBit) + optional(blockChecksum, 4)
	}
	return errFraming
}

// zstdDecoder decodes in its caller's goroutine and buffer, so the window that
// a frame asks for costs nothing. Other decoders refuse one above 128 MiB.
var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxWindow(128<<20))
})

func decodeZstd(into, source []byte) (int, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return 0, err
	}
	out, err := decoder.DecodeAll(source, into[:0])
	// A block that meets the end of the buffer is reported as if it were damaged.
	const maxBlockBytes = 128 << 10
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) || len(out) > len(into) ||
		err != nil && len(out)+maxBlockBytes > len(into) {
		return 0, errNoRoom
	}
	if len(out) > 0 && &out[0] != &into[0] { // it wanted slack, and moved
		copy(into, out)
	}
	return len(out), err
}
