package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

// The ways in which Validate refuses a batch.
var (
	// ErrCorrupt means that the bytes are not those that the producer
	// checksummed, so sending them again may help.
	ErrCorrupt = errors.New("the batch is damaged")
	// ErrInvalid means that the producer built the batch wrongly.
	ErrInvalid = errors.New("the batch is invalid")
	// ErrUnsupported means a format or feature that is not stored here.
	ErrUnsupported = errors.New("the batch is not supported")
	// ErrExpansion means that the records expand past MaxExpandedBytes.
	ErrExpansion = fmt.Errorf("the batch expands to more than the limit of %d bytes", MaxExpandedBytes)
)

const (
	lengthFrom = 12 // the stated length counts the bytes from here on
	magicAt    = 16
	magic      = 2

	codecBits     = 0x07
	appendTimeBit = 0x08
	txnBit        = 0x10
	controlBit    = 0x20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (b Batch) attributes() uint16    { return binary.BigEndian.Uint16(b[21:]) }
func (b Batch) firstTimestamp() int64 { return int64(binary.BigEndian.Uint64(b[27:])) }
func (b Batch) count() int32          { return int32(binary.BigEndian.Uint32(b[57:])) }
func (b Batch) checksum() uint32      { return crc32.Checksum(b[ChecksummedFrom:], castagnoli) }

// Validate checks that b, which may be any bytes, is exactly one batch that
// every consumer can read to its end. Time lookups rest on the header's largest
// timestamp, which some producers leave unset, so if that is wrong Validate
// corrects it, and the CRC, in place.
func Validate(b Batch) error {
	if err := b.checkHeader(); err != nil {
		return err
	}
	records, err := b.expand()
	if err != nil {
		return err
	}
	largest, err := checkRecords(records.bytes, b.count(), b.firstTimestamp())
	records.release()
	if err != nil {
		return err
	}
	if largest != b.MaxTimestamp() {
		binary.BigEndian.PutUint64(b[35:], uint64(largest))
		binary.BigEndian.PutUint32(b[17:], b.checksum())
	}
	return nil
}

func (b Batch) checkHeader() error {
	if len(b) > magicAt && b[magicAt] < magic {
		return fmt.Errorf("%w: it has message format %d, and only format 2 (Kafka 0.11 and later) is stored", ErrUnsupported, b[magicAt])
	}
	if len(b) < HeaderBytes {
		return fmt.Errorf("%w: %d bytes are too few for a header", ErrInvalid, len(b))
	}
	if b[magicAt] != magic {
		return fmt.Errorf("%w: unknown message format %d", ErrInvalid, b[magicAt])
	}
	switch stated := lengthFrom + int64(binary.BigEndian.Uint32(b[8:])); {
	case stated > int64(len(b)), stated < HeaderBytes:
		return fmt.Errorf("%w: it states %d bytes and has %d", ErrCorrupt, stated, len(b))
	case stated < int64(len(b)):
		return fmt.Errorf("%w: %d bytes follow it, and a request carries one batch for each partition", ErrInvalid, int64(len(b))-stated)
	}
	if sum := b.checksum(); sum != b.CRC() {
		return fmt.Errorf("%w: its CRC is %08x, not the stated %08x", ErrCorrupt, sum, b.CRC())
	}
	switch attributes := b.attributes(); {
	case attributes&controlBit != 0:
		return fmt.Errorf("%w: only the server writes control batches", ErrInvalid)
	case attributes&txnBit != 0:
		return fmt.Errorf("%w: it is part of a transaction", ErrUnsupported)
	case attributes&appendTimeBit != 0:
		return fmt.Errorf("%w: a producer cannot set the timestamp type to LogAppendTime", ErrInvalid)
	case attributes&^codecBits != 0:
		return fmt.Errorf("%w: unknown attributes %#04x", ErrInvalid, attributes)
	case b.count() < 1:
		return fmt.Errorf("%w: it states %d records", ErrInvalid, b.count())
	case b.count() != b.Offsets():
		return fmt.Errorf("%w: it states %d records and %d offsets", ErrInvalid, b.count(), b.Offsets())
	case b.ProducerID() >= 0 && (b.ProducerEpoch() < 0 || b.BaseSequence() < 0):
		return fmt.Errorf("%w: producer %d has epoch %d and sequence %d", ErrInvalid, b.ProducerID(), b.ProducerEpoch(), b.BaseSequence())
	}
	return nil
}
