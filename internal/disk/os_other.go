//go:build !linux

package disk

import "os"

func bypassCache(*os.File) {}

func (f osFile) WriteAt(pieces [][]byte, position int64) error {
	for _, piece := range pieces {
		if _, err := f.File.WriteAt(piece, position); err != nil {
			return classify(err)
		}
		position += int64(len(piece))
	}
	return nil
}

// Sync is F_FULLFSYNC on macOS, which reaches the medium.
func (f osFile) Sync() error { return classify(f.File.Sync()) }

func (osFile) Allocate(int64) error { return nil }
