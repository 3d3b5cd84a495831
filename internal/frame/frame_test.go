package frame

import (
	"bytes"
	"errors"
	"testing"
)

const testLedger = 7

// sample returns a ledger of a header and two commits.
func sample() []byte {
	b := bytes.Clone(Header{Ledger: testLedger, Purpose: Log}.Encode().Bytes)
	end := EndOf(b, 0)
	for _, bodies := range [][][]byte{{[]byte("one"), nil}, {bytes.Repeat([]byte("two"), 2000)}} {
		c := NewCommit(8 << 10)
		for _, body := range bodies {
			copy(c.Add(4, body, Checksum(body)), "head")
		}
		commit := Seal(c.Bytes, testLedger, end)
		b, end = append(b, commit...), EndOf(commit, end.Length)
	}
	return b
}

func TestAnyDamageButToPaddingStopsAtItsCommit(t *testing.T) {
	b := sample()
	for start := 0; start < len(b); {
		size, err := CommitSize(b[start:], Address{testLedger, int64(start)})
		if err != nil {
			t.Fatal(err)
		}
		for i := range Unpadded(b[start:]) {
			b[start+i] ^= 1 << (i % 8)
			if n, err := Check(b, Address{Ledger: testLedger}, new(uint32)); n != start || !errors.Is(err, ErrCorrupt) {
				t.Fatalf("with byte %d damaged, %d bytes pass: %v", start+i, n, err)
			}
			b[start+i] ^= 1 << (i % 8)
		}
		start += size
	}
}

func TestBytesPassOnlyWhereTheyWereWritten(t *testing.T) {
	rest := sample()[LedgerHeaderBytes:]
	if n, err := Check(rest, Address{testLedger, LedgerHeaderBytes}, nil); n != len(rest) || err != nil {
		t.Fatalf("in their own place, %d bytes pass: %v", n, err)
	}
	for _, at := range []Address{{testLedger + 1, LedgerHeaderBytes}, {testLedger, 2 * LedgerHeaderBytes}} {
		if n, err := Check(rest, at, nil); n != 0 || !errors.Is(err, ErrCorrupt) {
			t.Errorf("as %s, %d bytes pass: %v", at, n, err)
		}
	}
}

func TestAnUnknownVersionIsNotTakenForDamage(t *testing.T) {
	b, at := sample(), Address{Ledger: testLedger}
	b[3]++
	le.PutUint32(b[12:], at.checksum(b[:12]))
	if n, err := Check(b, at, nil); n != 0 || !errors.Is(err, ErrVersion) || errors.Is(err, ErrCorrupt) {
		t.Errorf("%d bytes pass: %v", n, err)
	}
}

// FuzzCheck holds that whatever passes can be walked without further checks.
func FuzzCheck(f *testing.F) {
	b := sample()
	for _, seed := range [][]byte{nil, b, b[:CommitHeaderBytes], b[:LedgerHeaderBytes], b[:len(b)-1], b[LedgerHeaderBytes:]} {
		f.Add(seed, false)
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, b []byte, mendHeader bool) {
		at := Address{Ledger: testLedger}
		// Without a header that passes, the fuzzer would never reach the entries.
		if b = bytes.Clone(b); mendHeader && len(b) >= CommitHeaderBytes {
			le.PutUint32(b[12:], at.checksum(b[:12]))
		}
		n, err := Check(b, at, nil)
		if n > len(b) || n%LedgerHeaderBytes != 0 || (err != nil && !errors.Is(err, ErrCorrupt) && !errors.Is(err, ErrVersion)) {
			t.Fatalf("%d of %d bytes pass: %v", n, len(b), err)
		}
		err = EachEntry(b[:n], at, func(e Entry, at Address) error {
			_, err := CheckEntry(e, at)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}
