package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"github.com/golang/snappy"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/memory"
	"pgregory.net/rapid"
)

type codec struct {
	id       int16
	compress func([]byte) []byte
}

var none = codec{0, func(b []byte) []byte { return b }}

var testCodecs = map[string]codec{
	"none": none,
	"gzip": {1, func(b []byte) []byte {
		var out bytes.Buffer
		w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
		_, _ = w.Write(b)
		w.Close()
		return out.Bytes()
	}},
	"snappy": {2, func(b []byte) []byte { return snappy.Encode(nil, b) }},
	"xerial": {2, func(b []byte) []byte {
		out := []byte("\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01")
		for chunk := range slices.Chunk(b, 32<<10) {
			block := snappy.Encode(nil, chunk)
			out = append(binary.BigEndian.AppendUint32(out, uint32(len(block))), block...)
		}
		return out
	}},
	"lz4": {3, func(b []byte) []byte {
		var out bytes.Buffer
		w := lz4.NewWriter(&out)
		_ = w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.BlockChecksumOption(true))
		_, _ = w.Write(b)
		w.Close()
		return out.Bytes()
	}},
	"zstd": {4, func(b []byte) []byte { return zstdWriter.EncodeAll(b, nil) }},
	"zstd stream": {4, func(b []byte) []byte { // states no size, as the Java client's does not
		var out bytes.Buffer
		zstdWriter.Reset(&out)
		_, _ = zstdWriter.Write(b)
		_ = zstdWriter.Flush()
		zstdWriter.Close()
		return out.Bytes()
	}},
}

var zstdWriter, _ = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))

func encode(records ...kmsg.Record) (out []byte) {
	for i, r := range records {
		r.OffsetDelta = int32(i)
		fields := r.AppendTo(nil)[1:] // less a length of zero
		out = append(binary.AppendVarint(out, int64(len(fields))), fields...)
	}
	return out
}

// build leaves the largest timestamp unset, for Validate to work out.
func build(c codec, count int, records []byte) Batch {
	b := kmsg.RecordBatch{
		Magic: 2, Attributes: c.id, LastOffsetDelta: int32(count - 1), FirstTimestamp: 1000, MaxTimestamp: -1,
		ProducerID: -1, NumRecords: int32(count), Records: c.compress(records),
	}
	return seal(b.AppendTo(nil))
}

func seal(b Batch) Batch {
	binary.BigEndian.PutUint32(b[8:], uint32(len(b)-lengthFrom))
	binary.BigEndian.PutUint32(b[17:], b.checksum())
	return b
}

var sample = encode(
	kmsg.Record{Value: bytes.Repeat([]byte("a"), 100)},
	kmsg.Record{TimestampDelta64: 70, Key: []byte("k"), Headers: []kmsg.Header{{Key: "h"}}},
	kmsg.Record{TimestampDelta64: -5, Value: bytes.Repeat([]byte("ab"), 300)},
	kmsg.Record{TimestampDelta64: 30, Value: []byte{}},
)

func TestEveryCodecIsCheckedAndSearched(t *testing.T) {
	for name, c := range testCodecs {
		b := build(c, 4, sample)
		if err := Validate(b, Rules{}); err != nil || b.MaxTimestamp() != 1070 || b.CRC() != b.checksum() {
			t.Fatalf("%s: error %v, largest timestamp %d", name, err, b.MaxTimestamp())
		}
		if before := slices.Clone(b); Validate(b, Rules{}) != nil || !bytes.Equal(b, before) {
			t.Errorf("%s: a correct batch was refused or changed", name)
		}
		b.Stamp(10, 0)
		for _, want := range []struct{ timestamp, minOffset, offset, at int64 }{
			{0, 0, 10, 1000}, {1001, 0, 11, 1070}, {0, 12, 12, 995}, {1001, 12, 13, 1030}, {1031, 12, 0, 0}, {1071, 0, 0, 0}, {0, 14, 0, 0},
		} {
			offset, at, found, err := b.Search(want.timestamp, want.minOffset)
			if err != nil || offset != want.offset || at != want.at || found != (want.offset != 0) {
				t.Errorf("%s: got offset %d at %d, %v, %v; want %+v", name, offset, at, found, err, want)
			}
		}
		for lie, b := range map[string]Batch{
			"more records":  build(c, 5, sample),
			"fewer records": build(c, 3, sample),
			"cut short":     seal(slices.Clone(b[:len(b)-3])),
			"trailing":      seal(append(slices.Clone(b), 1, 2, 3)),
		} {
			if err := Validate(b, Rules{}); !errors.Is(err, ErrInvalid) {
				t.Errorf("%s, %s: got %v", name, lie, err)
			}
		}
	}
	if used := memory.Adopted().Expansions.Used(); used != 0 {
		t.Errorf("%d bytes were not given back", used)
	}
}

func TestBadBatchesAreRefusedWithTheirCause(t *testing.T) {
	set := func(at int, value ...byte) Batch {
		b := build(none, 4, sample)
		copy(b[at:], value)
		return seal(b)
	}
	good, flipped := set(0), set(0)
	flipped[len(flipped)-1] ^= 1
	repetitive := encode(kmsg.Record{Value: bytes.Repeat([]byte("abcdefgh"), 10_000)})
	for name, c := range map[string]struct {
		batch Batch
		want  error
	}{
		"empty":           {nil, ErrInvalid},
		"wrong CRC":       {flipped, ErrCorrupt},
		"short":           {good[:len(good)-1], ErrCorrupt},
		"two batches":     {slices.Concat(good, good), ErrInvalid},
		"old format":      {set(magicAt, 1), ErrUnsupported},
		"new format":      {set(magicAt, 3), ErrInvalid},
		"transactional":   {set(22, txnBit), ErrInvalid},
		"control":         {set(22, controlBit), ErrInvalid},
		"append time":     {set(22, appendTimeBit), ErrInvalid},
		"unknown codec":   {set(22, 5), ErrInvalid},
		"last offset":     {set(26, 9), ErrInvalid},
		"no records":      {build(none, 0, nil), ErrInvalid},
		"no sequence":     {set(43, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0xff), ErrInvalid},
		"offsets restart": {build(none, 8, slices.Concat(sample, sample)), ErrInvalid},
		"null header":     {build(none, 1, []byte{16, 0, 0, 0, 1, 1, 2, 1, 1}), ErrInvalid},
		"S2 for snappy":   {build(codec{2, func(b []byte) []byte { return s2.Encode(nil, b) }}, 1, repetitive), ErrInvalid},
	} {
		if err := Validate(c.batch, Rules{}); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestExpansionStopsExactlyAtTheLimit(t *testing.T) {
	const framing = 13
	fits := encode(kmsg.Record{Value: make([]byte, MaxExpandedBytes-framing)})
	if len(fits) != MaxExpandedBytes {
		t.Fatalf("the record has %d bytes", len(fits))
	}
	over := append(fits, 0)
	for name, c := range testCodecs {
		if c.id == 0 {
			continue
		}
		if err := Validate(build(c, 1, fits), Rules{}); err != nil {
			t.Errorf("%s at the limit: %v", name, err)
		}
		if err := Validate(build(c, 1, over), Rules{}); !errors.Is(err, ErrExpansion) {
			t.Errorf("%s past the limit: %v", name, err)
		}
	}
}

func hundredByteRecords() Batch {
	return build(none, 9000, encode(slices.Repeat([]kmsg.Record{{Value: make([]byte, 100)}}, 9000)...))
}

func TestValidationAllocatesNothing(t *testing.T) {
	b := hundredByteRecords()
	var err error
	if n := testing.AllocsPerRun(10, func() { err = Validate(b, Rules{}) }); n != 0 || err != nil {
		t.Errorf("%v allocations, error %v", n, err)
	}
}

func BenchmarkValidate(b *testing.B) {
	batch := hundredByteRecords()
	b.SetBytes(int64(len(batch)))
	for b.Loop() {
		if err := Validate(batch, Rules{}); err != nil {
			b.Fatal(err)
		}
	}
}

// checkReaders holds the fast reader to the general one, and that to kmsg.
func checkReaders(t interface{ Fatalf(string, ...any) }, b []byte) {
	size, timestamp, offset := readRecord(b, new(bool))
	if s, ts, o := readPlainRecord(b); s != 0 && (s != size || ts != timestamp || o != offset) {
		t.Fatalf("fast reader: %d %d %d; general: %d %d %d", s, ts, o, size, timestamp, offset)
	}
	var r kmsg.Record
	if size != 0 && offset == int64(int32(offset)) {
		if err := r.ReadFrom(b[:size]); err != nil || r.TimestampDelta64 != timestamp || int64(r.OffsetDelta) != offset {
			t.Fatalf("kmsg read %+v, %v", r, err)
		}
	}
}

func TestReadersAgreeOnWholeAndDamagedRecords(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		field := rapid.OneOf(rapid.Just[[]byte](nil), rapid.SliceOfN(rapid.Byte(), 0, 200))
		whole := encode(kmsg.Record{TimestampDelta64: rapid.Int64().Draw(t, "time"), Key: field.Draw(t, "key"), Value: field.Draw(t, "value")})
		b := slices.Concat(whole, sample)
		if size, _, _ := readRecord(b, new(bool)); size != len(whole) {
			t.Fatalf("read %d bytes of %d", size, len(whole))
		}
		for i := range whole {
			for bit := range 8 {
				b[i] ^= 1 << bit
				checkReaders(t, b)
				b[i] ^= 1 << bit
			}
		}
	})
}

func FuzzRecord(f *testing.F) {
	f.Add(sample)
	f.Add(encode(kmsg.Record{Key: []byte("key"), TimestampDelta64: 1 << 19, Value: make([]byte, 30)}))
	f.Fuzz(func(t *testing.T, b []byte) { checkReaders(t, b) })
}

func FuzzValidate(f *testing.F) {
	for _, c := range testCodecs {
		f.Add([]byte(build(c, 4, sample)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		b := Batch(slices.Clone(data))
		if Validate(b, Rules{}) != nil && (len(b) < HeaderBytes || Validate(seal(b), Rules{}) != nil) {
			return
		}
		b.Stamp(0, 0)
		if err := Validate(b, Rules{}); err != nil {
			t.Fatalf("refused the second time: %v", err)
		}
		if _, at, found, err := b.Search(b.MaxTimestamp(), 0); !found || err != nil || at != b.MaxTimestamp() {
			t.Fatalf("no record has the largest timestamp: %v", err)
		}
	})
}
