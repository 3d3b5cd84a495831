package shard

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/keyring"
	"github.com/millrace-io/millrace/internal/memory"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/record"
)

// With encryption at rest, a batch's records are encrypted with its tenant's key
// before the single writer sees them. Its header stays readable, so sequences,
// replay, the index and repack treat it like any batch, and need no key. Only Read
// and walk decrypt. Markers hold nothing but an outcome, and stay as they are.
// Every other kind of entry is encrypted whole, with the cluster's key.

// place ties a ciphertext to its kind and partition, and a batch's to its header.
// That leaves out the offset and epoch, which are stamped later.
type place [1 + 8 + 4 + record.HeaderBytes - record.ChecksummedFrom]byte

func (p *place) of(k kind, id partition.ID) []byte {
	le := binary.LittleEndian
	return le.AppendUint32(le.AppendUint64(append(p[:0], byte(k)), uint64(id.Topic)), uint32(id.Index))
}

func (p *place) ofBatch(id partition.ID, b record.Batch) []byte {
	return append(p.of(kindBatch, id), b[record.ChecksummedFrom:record.HeaderBytes]...)
}

// encryptBatch writes b's stored form over dst.
func (p *place) encryptBatch(dst []byte, key *keyring.Key, id partition.ID, b record.Batch) record.Batch {
	return record.Batch(key.Encrypt(append(dst[:0], b[:record.HeaderBytes]...), b[record.HeaderBytes:], p.ofBatch(id, b))).MarkEncrypted()
}

// decryptBatch writes what b stores over dst, which is b or does not overlap it.
func (p *place) decryptBatch(dst []byte, keys *keyring.Keyring, id partition.ID, b record.Batch) (record.Batch, error) {
	plain, err := keys.Decrypt(append(dst[:0], b[:record.HeaderBytes]...), b[record.HeaderBytes:], p.ofBatch(id, b))
	if err != nil {
		return nil, fmt.Errorf("offset %d of partition %s: %w", b.BaseOffset(), id, err)
	}
	return record.Batch(plain).MarkDecrypted(), nil
}

// pieceBytes is how much is encrypted before it is stored: little enough to be still
// in the processor's cache when it is copied.
const pieceBytes = 256 << 10

// ciphertexts holds the stored forms of a piece of one call's batches, one after another.
type ciphertexts struct {
	buffer *memory.Buffer
	rest   []byte
	// key and err are the answer for topic.
	topic partition.TopicID
	key   *keyring.Key
	err   error
}

// encryptPiece takes on some leading elements, and returns how many. It fails those
// that it cannot encrypt, and clears the others' Err.
func (s *Shard) encryptPiece(c *ciphertexts, appends []partition.Append) (n int) {
	if c.release(); !s.config.Ledgers.Keys.On() {
		return len(appends)
	}
	size := 0
	for ; n < len(appends) && size < pieceBytes; n++ {
		size += len(appends[n].Batch) + keyring.Overhead
	}
	c.buffer = memory.Get(size)
	c.rest = c.buffer.Bytes
	var at place
	room := c.rest
	for i := range n {
		a := &appends[i]
		// One wait for the metadata store is enough for a request.
		if asked := c.key != nil || c.err != nil; !asked || (a.ID.Topic != c.topic && !errors.Is(c.err, partition.ErrNotOwner)) {
			c.topic = a.ID.Topic
			if c.key, c.err = s.config.Ledgers.Keys.ForTopic(s.log.Life(), c.topic); c.err != nil && !errors.Is(c.err, partition.ErrDeleted) {
				c.err = notOwner(c.err)
			}
		}
		if a.Err = c.err; a.Err == nil {
			room = room[len(at.encryptBatch(room, c.key, a.ID, a.Batch)):]
		}
	}
	return n
}

// next returns what to store for the next element.
func (c *ciphertexts) next(a *partition.Append) (b record.Batch, err error) {
	if c.buffer == nil {
		return a.Batch, nil
	}
	if a.Err == nil {
		n := len(a.Batch) + keyring.Overhead
		b, c.rest = c.rest[:n], c.rest[n:]
	}
	return b, a.Err
}

func (c *ciphertexts) release() {
	if c.buffer != nil {
		c.buffer.Release()
		c.buffer = nil
	}
}

// storedForm returns a batch that was made here from another as it is to be stored.
func (s *Shard) storedForm(ctx context.Context, id partition.ID, b record.Batch) (record.Batch, error) {
	key, err := s.config.Ledgers.Keys.ForTopic(ctx, id.Topic)
	if key == nil {
		return b, err
	}
	return new(place).encryptBatch(nil, key, id, b), nil
}

// storedAfterFilter is storedForm under s.mu, for what deduplication has kept of an
// append whose stored form is whole.
func (s *Shard) storedAfterFilter(id partition.ID, kept, whole record.Batch) (record.Batch, error) {
	switch {
	case !whole.Encrypted():
		return kept, nil
	case kept.Count() == whole.Count():
		return whole, nil
	}
	key, err := s.config.Ledgers.Keys.ByID(keyring.IDOf(whole))
	if err != nil {
		return nil, notOwner(err)
	}
	return new(place).encryptBatch(nil, key, id, kept), nil
}

// body is the data of an entry that is no batch, as it is to be stored.
type body struct {
	bytes []byte
	crc   uint32
	key   catalog.KeyID
}

func (s *Shard) bodyOf(k kind, id partition.ID, data []byte) body {
	key, err := s.config.Ledgers.Keys.Cluster()
	if err != nil {
		panic(err) // a broker without the key does not start, and keeps encryption from starting
	}
	if key == nil {
		return body{data, frame.Checksum(data), 0}
	}
	data = key.Encrypt(nil, data, new(place).of(k, id))
	return body{data, frame.Checksum(data), keyring.IDOf(data)}
}

// keyOf returns the key that a batch is encrypted with, or 0.
func keyOf(b record.Batch) catalog.KeyID {
	if !b.Encrypted() {
		return 0
	}
	return keyring.IDOf(b)
}

// decode is decodeEntry for an entry that is to be applied.
func (s *Shard) decode(raw frame.Entry) (entry, error) {
	e, err := decodeEntry(raw)
	if err == nil && e.key != 0 && e.kind != kindBatch {
		e.data, err = s.config.Ledgers.Keys.Decrypt(nil, e.data, new(place).of(e.kind, e.id))
	}
	return e, err
}

// decryptTail is Tail.read for batches that may be encrypted. The tail is shared, so
// they are decrypted into memory for reads, which is claimed before they are held.
// With none to spare, it adds nothing and reports that it is short.
func (s *Shard) decryptTail(ctx context.Context, id partition.ID, spans []span, into *partition.Batches) (n int, short bool, err error) {
	if !s.config.Tail.has(spans[0]) {
		return 0, false, nil
	}
	count, size := 1, int(spans[0].bytes)
	for ; count < len(spans) && size+int(spans[count].bytes) <= maxRunBytes; count++ {
		size += int(spans[count].bytes)
	}
	buffer, err := s.borrow(ctx, size, len(into.List) == 0)
	if buffer == nil {
		return 0, true, err
	}
	defer buffer.Release()
	var stored partition.Batches
	defer stored.Release()
	s.config.Tail.read(spans[:count], &stored)
	var at place
	room := buffer.Bytes
	for i, b := range stored.List {
		if !b.Encrypted() {
			b = append(room[:0], b...)
		} else if b, err = at.decryptBatch(room, s.config.Ledgers.Keys, id, b); err != nil {
			return i, false, err
		}
		into.Add(b, buffer)
		room = room[len(b):]
	}
	return len(stored.List), false, nil
}

// decrypted returns a batch's records in place of its ciphertext. Nobody else may
// be reading it.
func (p *place) decrypted(keys *keyring.Keyring, id partition.ID, b record.Batch) (record.Batch, error) {
	if !b.Encrypted() {
		return b, nil
	}
	return p.decryptBatch(b, keys, id, b)
}
