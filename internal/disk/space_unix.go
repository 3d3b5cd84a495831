//go:build unix

package disk

import "golang.org/x/sys/unix"

const errNoSpace = unix.ENOSPC

func space(path string) (free, total int64, err error) {
	var s unix.Statfs_t
	if err := unix.Statfs(path, &s); err != nil {
		return 0, 0, err
	}
	block := uint64(s.Bsize)
	return int64(s.Bavail * block), int64(s.Blocks * block), nil
}
