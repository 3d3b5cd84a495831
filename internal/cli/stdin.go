package cli

import (
	"context"
	"io"
)

// interruptible returns a reader that gives up when ctx ends.
//
// A read from a terminal or an inherited pipe cannot be cancelled, so it runs on
// a goroutine, into a buffer of its own. The one read that is given up on ends
// with its stream or with the process: nobody can wait for it.
func interruptible(ctx context.Context, r io.Reader) io.Reader {
	return &interruptibleReader{ctx: ctx, r: r, buffer: make([]byte, 64<<10)}
}

type interruptibleReader struct {
	ctx    context.Context
	r      io.Reader
	buffer []byte
}

func (r *interruptibleReader) Read(p []byte) (int, error) {
	if r.ctx.Err() != nil {
		return 0, context.Cause(r.ctx)
	}
	var (
		n    int
		err  error
		done = make(chan struct{})
		into = r.buffer[:min(len(p), len(r.buffer))]
	)
	go func() {
		defer close(done)
		n, err = r.r.Read(into)
	}()
	select {
	case <-done:
		return copy(p, into[:n]), err
	case <-r.ctx.Done():
		return 0, context.Cause(r.ctx)
	}
}
