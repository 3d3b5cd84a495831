//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/millrace-io/millrace/internal/memory"
)

// filesOf lists the regular files of a running node.
func filesOf(n *node, suffix string) (paths []string, err error) {
	err = filepath.WalkDir(n.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.HasSuffix(path, suffix) {
			paths = append(paths, path)
		}
		return unlessGone(err)
	})
	return paths, err
}

func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// chill takes a node's files out of the page cache, and leaves other programs' there.
func chill(n *node) error {
	syscall.Sync()
	paths, err := filesOf(n, "")
	for _, path := range paths {
		f, failure := os.Open(path)
		if failure == nil {
			failure = errors.Join(unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED), f.Close())
		}
		err = errors.Join(err, unlessGone(failure))
	}
	return err
}

// drainer is the program in ./drain.
type drainer string

func (l *lab) buildDrainer(ctx context.Context) (drainer, error) {
	binary := filepath.Join(l.dataDir, "drain.bin")
	_, err := runTool(ctx, "", "go", "build", "-o", binary, "github.com/millrace-io/millrace/bench/drain")
	return drainer(binary), err
}

// read returns the gigabytes in a partition, or in all for -1, and the rate in MB/s.
func (d drainer) read(ctx context.Context, n *node, topic string, partition int) (gigabytes, rate float64, err error) {
	output, err := runTool(ctx, "", string(d), "-broker", n.address(), "-topic", topic, "-partition", fmt.Sprint(partition))
	if err != nil {
		return 0, 0, err
	}
	var bytes, seconds float64
	_, err = fmt.Sscan(output, &bytes, &seconds)
	return bytes / 1e9, bytes / 1e6 / seconds, err
}

// diskRate reads about limitBytes of a node's sealed ledgers in the quickest way that
// we know, and returns MB/s: directly, in order, into huge pages, and the better of
// one file at a time and four.
func diskRate(n *node, limitBytes int64) (best float64, err error) {
	paths, err := filesOf(n, ".sealed")
	if err != nil {
		return 0, err
	}
	for _, atOnce := range []int{1, 4} {
		var readers errgroup.Group
		var total atomic.Int64
		readers.SetLimit(atOnce)
		began := time.Now()
		for i := 0; i < len(paths) && total.Load() < limitBytes; i++ {
			readers.Go(func() error { return unlessGone(readDirectly(paths[i], &total)) })
		}
		if err := readers.Wait(); err != nil {
			return 0, err
		}
		best = max(best, float64(total.Load())/1e6/time.Since(began).Seconds())
	}
	return best, nil
}

func readDirectly(path string, total *atomic.Int64) error {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECT, 0)
	if err != nil {
		return err
	}
	buffer := memory.Get(memory.HugeBytes)
	defer buffer.Release()
	for err == nil {
		var n int
		n, err = f.Read(buffer.Bytes)
		total.Add(int64(n))
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return cmp.Or(err, f.Close())
}
