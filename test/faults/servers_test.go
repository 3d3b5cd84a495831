//go:build root && linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

func kafkaAddress(id int) string { return nodeIP(id) + ":9092" }

// server is one life of a node's process.
type server struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

func (r *run) startCluster() {
	r.t.Cleanup(func() {
		for id, s := range r.servers {
			if s != nil {
				_ = s.cmd.Process.Kill() // it may have crashed
				r.reap(id)
			}
		}
	})
	for id := 1; id <= nodes; id++ {
		r.start(id)
	}
	for id := 1; id <= nodes; id++ {
		r.awaitReady(id)
	}
}

func (r *run) start(id int) {
	r.note("  node %d starts", id)
	log, err := os.OpenFile(filepath.Join(r.dir, namespace(id)+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		r.t.Fatal(err)
	}
	defer log.Close()
	// ip replaces itself with the server, so signals reach the server.
	cmd := exec.Command("ip", "netns", "exec", namespace(id), os.Getenv(binaryVariable), "serve", "--insecure",
		"--data-dir", filepath.Join(r.dir, namespace(id)), "--bind", nodeIP(id),
		"--cluster", strings.Join([]string{nodeIP(1), nodeIP(2), nodeIP(3)}, ","))
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		r.t.Fatal(err)
	}
	s := &server{cmd, make(chan struct{})}
	r.servers[id] = s
	go func() {
		_ = cmd.Wait() // judged by ProcessState
		close(s.exited)
	}()
}

func (r *run) signal(id int, signal syscall.Signal) {
	r.note("  node %d: %v", id, signal)
	if err := r.servers[id].cmd.Process.Signal(signal); err != nil {
		r.t.Fatalf("node %d: %v", id, err)
	}
}

// reap waits for a node that was told to end.
func (r *run) reap(id int) *os.ProcessState {
	s := r.servers[id]
	select {
	case <-s.exited:
	case <-time.After(patience):
		r.dumpStacks()
		r.t.Fatalf("node %d has not exited after %s", id, patience)
	}
	r.servers[id] = nil
	return s.cmd.ProcessState
}

func (r *run) kill(ids ...int) {
	for _, id := range ids {
		r.signal(id, syscall.SIGKILL)
	}
	for _, id := range ids {
		r.reap(id)
	}
}

func (r *run) terminate(id int) {
	r.signal(id, syscall.SIGTERM)
	if state := r.reap(id); !state.Success() {
		r.t.Fatalf("node %d ended on SIGTERM with %v", id, state)
	}
}

func (r *run) checkRunning() {
	for id, s := range r.servers {
		if s == nil {
			continue
		}
		select {
		case <-s.exited:
			r.t.Fatalf("node %d stopped by itself: %v", id, s.cmd.ProcessState)
		default:
		}
	}
}

// dumpStacks ends the nodes so that their logs show where each was stuck.
func (r *run) dumpStacks() {
	for _, s := range r.servers {
		if s != nil {
			_ = s.cmd.Process.Signal(syscall.SIGQUIT) // it may have crashed
		}
	}
	time.Sleep(time.Second)
}

func (r *run) awaitReady(id int) {
	r.await(fmt.Sprintf("node %d to be ready", id), func() error {
		ctx, cancel := context.WithTimeout(r.t.Context(), probeTimeout)
		defer cancel()
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+nodeIP(id)+":8080/readyz", nil)
		if err != nil {
			return err
		}
		// A transport of its own uses no proxy and keeps no connection.
		response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
		return nil
	})
}
