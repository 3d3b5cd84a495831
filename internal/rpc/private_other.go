//go:build !linux

package rpc

import (
	"os"
	"path/filepath"
	"strconv"
)

// privateFiles gives each text a path that works until release, and that only
// this user can read.
func privateFiles(texts ...[]byte) (paths []string, release func(), _ error) {
	dir, err := os.MkdirTemp("", "millrace-peer-")
	if err != nil {
		return nil, nil, err
	}
	release = func() { _ = os.RemoveAll(dir) } // Nothing more can be done about it.
	for i, text := range texts {
		paths = append(paths, filepath.Join(dir, strconv.Itoa(i)))
		if err := os.WriteFile(paths[i], text, 0o600); err != nil {
			release()
			return nil, nil, err
		}
	}
	return paths, release, nil
}
