// Package frame is the layout of a ledger's bytes: a run of commits, each
// padded to 4 KiB and holding entries. Integers are little-endian.
//
//	commit   0 "MRC"   3 version   4 length without padding
//	         8 running checksum   12 CRC of bytes 0-11   16 entries
//	entry    0 CRC of bytes 4-15 and the head   4 head length
//	         8 body length   12 CRC of the body   16 head, then body
//
// The CRCs at the start of an entry and the end of a commit header are seeded
// with the ledger's id and their own position, so bytes that turn up in the
// wrong place never pass. The running checksum folds in every entry so far.
//
// An entry has two parts so that its bulk, the body, can be checksummed before
// it reaches a log's single writer, and need not be again if it changes ledger.
package frame

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/memory"
)

const (
	// CommitHeaderBytes precede a commit's first entry.
	CommitHeaderBytes = 16
	// EntryHeaderBytes precede an entry's head.
	EntryHeaderBytes = 16
	// MaxCommitBytes bounds what a reader must hold to check one commit.
	MaxCommitBytes = 128 << 20

	magic   = "MRC"
	version = 1
)

var (
	// ErrCorrupt means that bytes are not what was written there.
	ErrCorrupt = errors.New("damaged data")
	// ErrVersion means that intact data is in a format this build lacks.
	ErrVersion = errors.New("written by a newer version of Millrace")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	le         = binary.LittleEndian
)

// Checksum returns the CRC-32C of b.
func Checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

// Address is a place in a ledger.
type Address struct {
	Ledger   catalog.LedgerID `json:"ledger"`
	Position int64            `json:"position"`
}

// Plus returns the address n bytes on.
func (a Address) Plus(n int) Address { return Address{a.Ledger, a.Position + int64(n)} }

func (a Address) String() string { return fmt.Sprintf("ledger %d at byte %d", a.Ledger, a.Position) }

func (a Address) checksum(b []byte) uint32 {
	h := (uint64(a.Ledger)*0x9e3779b97f4a7c15 ^ uint64(a.Position)) * 0xd6e8feb86659fd93
	h = (h ^ h>>32) * 0xd6e8feb86659fd93
	return crc32.Update(uint32(h>>32), castagnoli, b)
}

func (a Address) corrupt(what string) error { return fmt.Errorf("%s: %s: %w", a, what, ErrCorrupt) }

// End describes a whole number of commits from the start of a ledger.
type End struct {
	Length   int64  `json:"length"`
	Checksum uint32 `json:"checksum"`
}

// EndOf returns where a ledger ends if commit, which is padded and lies at
// position, is its last.
func EndOf(commit []byte, position int64) End {
	return End{position + int64(len(commit)), le.Uint32(commit[8:])}
}

// Seal completes a commit that will follow end in the ledger. commit is its
// header's room and its entries, and must have capacity for the padding.
func Seal(commit []byte, ledger catalog.LedgerID, end End) (padded []byte) {
	at := Address{ledger, end.Length}
	sum := end.Checksum
	for i := CommitHeaderBytes; i < len(commit); {
		e := First(commit[i:])
		le.PutUint32(e, at.Plus(i).checksum(e[4:e.bodyStart()]))
		sum = crc32.Update(sum, castagnoli, e[:4])
		i += len(e)
	}
	copy(commit, magic)
	commit[3] = version
	le.PutUint32(commit[4:], uint32(len(commit)))
	le.PutUint32(commit[8:], sum)
	le.PutUint32(commit[12:], at.checksum(commit[:12]))
	padded = commit[:memory.AlignUp(len(commit))]
	clear(padded[len(commit):])
	return padded
}

// Unpadded returns a sealed commit without its padding.
func Unpadded(commit []byte) []byte { return commit[:le.Uint32(commit[4:])] }

// CommitSize checks the header at the start of b, and returns the size of its
// commit with the padding.
func CommitSize(b []byte, at Address) (int, error) {
	if len(b) < CommitHeaderBytes || string(b[:3]) != magic || le.Uint32(b[12:]) != at.checksum(b[:12]) {
		return 0, at.corrupt("no commit starts here")
	}
	if b[3] != version {
		return 0, fmt.Errorf("%s: commit of version %d: %w", at, b[3], ErrVersion)
	}
	length := le.Uint32(b[4:])
	if length < CommitHeaderBytes || length > MaxCommitBytes {
		return 0, at.corrupt("impossible commit length")
	}
	return memory.AlignUp(int(length)), nil
}

// Check verifies the whole commits at the start of b, which lies at at, and
// returns their size. It stops without an error at a commit that b holds only
// part of. sum is the running checksum before b, which Check advances, or nil
// if the caller does not know it.
func Check(b []byte, at Address, sum *uint32) (n int, err error) {
	for len(b)-n >= CommitHeaderBytes {
		size, err := CommitSize(b[n:], at.Plus(n))
		if err != nil || size > len(b)-n {
			return n, err
		}
		if err := checkCommit(Unpadded(b[n:]), at.Plus(n), sum); err != nil {
			return n, err
		}
		n += size
	}
	return n, nil
}

func checkCommit(commit []byte, at Address, sum *uint32) error {
	var running uint32
	if sum != nil {
		running = *sum
	}
	for i := CommitHeaderBytes; i < len(commit); {
		e, err := CheckEntry(commit[i:], at.Plus(i))
		if err != nil {
			return err
		}
		running = crc32.Update(running, castagnoli, e[:4])
		i += len(e)
	}
	if sum == nil {
		return nil
	}
	if running != le.Uint32(commit[8:]) {
		return at.corrupt("running checksum mismatch")
	}
	*sum = running
	return nil
}
