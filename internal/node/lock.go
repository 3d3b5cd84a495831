package node

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/millrace-io/millrace/internal/disk"
)

const lockName = "lock"

var errLocked = errors.New("the file is locked")

// lockDir creates dir if need be, and keeps other servers out of it until the
// returned file is closed or the process ends.
func lockDir(dir, flag string) (*os.File, error) {
	var f *os.File
	created, err := disk.OpenDir(dir)
	if err == nil {
		created.Close()
		f, err = os.OpenFile(filepath.Join(dir, lockName), os.O_RDWR|os.O_CREATE, 0o640)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use %s for %s: %w", dir, flag, err)
	}
	if err := lockFile(f); err != nil {
		defer f.Close()
		if errors.Is(err, errLocked) {
			return nil, fmt.Errorf("%s is in use by another server%s: stop that one, or give this one its own %s", dir, holder(f), flag)
		}
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	// Only for the message above, so a full disk must not stop the start.
	_, _ = f.WriteAt(fmt.Appendf(nil, "%-19d\n", os.Getpid()), 0)
	return f, nil
}

func holder(f *os.File) string {
	text := make([]byte, 20)
	n, _ := f.ReadAt(text, 0)
	if pid, err := strconv.Atoi(strings.TrimSpace(string(text[:n]))); err == nil {
		return fmt.Sprintf(" (process %d)", pid)
	}
	return ""
}
