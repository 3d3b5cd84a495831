package frame

import (
	"iter"

	"github.com/millrace-io/millrace/internal/memory"
)

// Entry is exactly one entry, header included.
type Entry []byte

// First returns the entry at the start of b, which must be known to be intact.
func First(b []byte) Entry {
	return Entry(b[:EntryHeaderBytes+int(le.Uint32(b[4:]))+int(le.Uint32(b[8:]))])
}

// CheckEntry verifies and returns the entry at the start of b, which lies at at.
func CheckEntry(b []byte, at Address) (Entry, error) {
	if len(b) < EntryHeaderBytes || uint64(le.Uint32(b[4:]))+uint64(le.Uint32(b[8:])) > uint64(len(b)-EntryHeaderBytes) {
		return nil, at.corrupt("entry overruns its place")
	}
	e := First(b)
	if le.Uint32(e) != at.checksum(e[4:e.bodyStart()]) || le.Uint32(e[12:]) != Checksum(e[e.bodyStart():]) {
		return nil, at.corrupt("entry checksum mismatch")
	}
	return e, nil
}

func (e Entry) bodyStart() int { return EntryHeaderBytes + int(le.Uint32(e[4:])) }

// Payload returns the head and the body, which are adjacent.
func (e Entry) Payload() []byte { return e[EntryHeaderBytes:] }

// Entries yields each entry of a sealed, intact commit, with its distance from
// the commit's start.
func Entries(commit []byte) iter.Seq2[int, Entry] {
	return func(yield func(int, Entry) bool) {
		commit := Unpadded(commit)
		for i := CommitHeaderBytes; i < len(commit); {
			e := First(commit[i:])
			if !yield(i, e) {
				return
			}
			i += len(e)
		}
	}
}

// Commit is a commit and the buffer that it lies in, of which it is one holder.
type Commit struct {
	Buffer *memory.Buffer
	// Bytes grows with each entry, and gains its padding when sealed.
	Bytes []byte
	// Continued says that the next commit follows at once, and that nobody waits
	// for this one without it, so one sync can serve both. It is not stored.
	Continued bool
}

// NewCommit starts a commit in a buffer of its own with room for sizeBytes.
func NewCommit(sizeBytes int) Commit {
	buffer := memory.Get(sizeBytes)
	return Commit{Buffer: buffer, Bytes: buffer.Bytes[:CommitHeaderBytes]}
}

// Room returns how many more bytes of entries fit.
func (c *Commit) Room() int { return cap(c.Bytes) - len(c.Bytes) }

// Empty reports whether the commit has no entries.
func (c *Commit) Empty() bool { return len(c.Bytes) <= CommitHeaderBytes }

// Add appends an entry, for which there must be room, and returns its head for
// the caller to fill before Seal. bodyCRC must be Checksum(body).
func (c *Commit) Add(headBytes int, body []byte, bodyCRC uint32) (head []byte) {
	start := len(c.Bytes)
	c.Bytes = c.Bytes[:start+EntryHeaderBytes+headBytes+len(body)]
	e := c.Bytes[start:]
	le.PutUint32(e[4:], uint32(headBytes))
	le.PutUint32(e[8:], uint32(len(body)))
	le.PutUint32(e[12:], bodyCRC)
	copy(e[EntryHeaderBytes+headBytes:], body)
	return e[EntryHeaderBytes : EntryHeaderBytes+headBytes]
}

// Copy appends an entry from elsewhere, for which there must be room.
func (c *Commit) Copy(e Entry) { c.Bytes = append(c.Bytes, e...) }
