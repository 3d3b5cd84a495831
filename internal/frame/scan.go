package frame

import (
	"github.com/millrace-io/millrace/internal/memory"
)

const scanWindowBytes = 2 << 20

// Source fills window with the bytes at at, and calls check on what it read.
// If check fails and it knows of another copy, it may try that. It returns the
// last error.
type Source func(window []byte, at Address, check func([]byte) error) error

// Scan passes the commits from from up to position end to visit, in checked
// runs that it only lends. sum is as for Check. Each read starts after the last
// intact commit, so copies that are damaged in different places add up.
func Scan(source Source, from Address, end int64, sum *uint32, visit func(run []byte, at Address) error) error {
	size := scanWindowBytes
	for at := from; at.Position < end; {
		window := memory.Get(int(min(int64(size), end-at.Position)))
		var good int
		err := source(window.Bytes, at, func(b []byte) (err error) {
			if good, err = Check(b, at, sum); good > 0 {
				size = scanWindowBytes
				return nil
			}
			if err != nil {
				return err
			}
			// The first commit is larger than what was read.
			if size, err = CommitSize(b, at); err != nil {
				return err
			}
			if len(b) < len(window.Bytes) || at.Position+int64(size) > end {
				return at.corrupt("commit is cut short")
			}
			return nil
		})
		if err == nil && good > 0 {
			err = visit(window.Bytes[:good], at)
		}
		window.Release()
		if err != nil {
			return err
		}
		at = at.Plus(good)
	}
	return nil
}

// EachEntry passes every entry in a run of intact commits to visit.
func EachEntry(run []byte, at Address, visit func(Entry, Address) error) error {
	for n := 0; n < len(run); n += memory.AlignUp(len(Unpadded(run[n:]))) {
		for i, e := range Entries(run[n:]) {
			if err := visit(e, at.Plus(n+i)); err != nil {
				return err
			}
		}
	}
	return nil
}
