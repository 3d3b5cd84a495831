package rpc

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// privateFiles gives each text a path that works until release. None reaches a disk.
func privateFiles(texts ...[]byte) (paths []string, release func(), _ error) {
	var files []*os.File
	release = func() {
		for _, f := range files {
			f.Close()
		}
	}
	for _, text := range texts {
		fd, err := unix.MemfdCreate("millrace-peer", unix.MFD_CLOEXEC)
		if err == nil {
			f := os.NewFile(uintptr(fd), "millrace-peer")
			files, paths = append(files, f), append(paths, fmt.Sprintf("/proc/self/fd/%d", fd))
			_, err = f.Write(text)
		}
		if err != nil {
			release()
			return nil, nil, err
		}
	}
	return paths, release, nil
}
