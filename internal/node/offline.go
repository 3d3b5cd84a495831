package node

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// KeepOut keeps servers out of existing directories until release is called.
func KeepOut(dirs ...string) (release func(), err error) {
	var locks []*os.File
	release = func() {
		for _, f := range locks {
			f.Close()
		}
	}
	for _, dir := range dirs {
		f, err := os.OpenFile(filepath.Join(dir, lockName), os.O_RDWR|os.O_CREATE, 0o640)
		if err == nil {
			locks = append(locks, f)
			err = lockFile(f)
		}
		if errors.Is(err, errLocked) {
			err = fmt.Errorf("%s is in use by a server%s: stop it first", dir, holder(f))
		}
		if err != nil {
			release()
			return nil, err
		}
	}
	return release, nil
}
