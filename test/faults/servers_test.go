//go:build root && linux

package faults

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/millrace-io/millrace/test/internal/proc"
)

func kafkaAddress(id int) string { return nodeIP(id) + ":9092" }

// server is a node, and what the run has done to it.
type server struct {
	*proc.Node
	wanted bool
	lives  int
}

func (r *run) startCluster() {
	var founders []string
	for id := 1; id <= nodes; id++ {
		founders = append(founders, nodeIP(id))
	}
	for id := 1; id <= nodes; id++ {
		n := proc.NewNode(r.t, "--bind", nodeIP(id), "--cluster", strings.Join(founders, ","), "--insecure")
		n.Kafka, n.HTTP, n.Peer = kafkaAddress(id), nodeIP(id)+":8080", nodeIP(id)+":7390"
		n.DataDir, n.Prefix = filepath.Join(r.dir, namespace(id)), []string{"ip", "netns", "exec", namespace(id)}
		r.servers[id] = &server{Node: n}
		r.t.Cleanup(func() { r.saveLog(id) })
		r.start(id)
	}
	r.awaitAllReady()
}

func (r *run) saveLog(id int) {
	s := r.servers[id]
	if err := os.WriteFile(filepath.Join(r.dir, fmt.Sprintf("node%d-%03d.log", id, s.lives)), []byte(s.Log()), 0o644); err != nil {
		r.t.Error(err)
	}
}

func (r *run) start(id int) {
	s := r.servers[id]
	if s.lives > 0 {
		r.saveLog(id)
	}
	s.wanted = true
	s.lives++
	r.note("  node %d starts life %d", id, s.lives)
	s.Launch()
}

func (r *run) signal(id int, signal syscall.Signal) {
	r.note("  node %d: %v", id, signal)
	r.servers[id].Signal(signal)
}

func (r *run) kill(ids ...int) {
	r.checkRunning()
	for _, id := range ids {
		r.servers[id].wanted = false
		r.signal(id, syscall.SIGKILL)
	}
	for _, id := range ids {
		r.servers[id].AwaitExit()
	}
}

func (r *run) terminate(id int) {
	r.note("  node %d: SIGTERM", id)
	r.servers[id].wanted = false
	r.servers[id].Stop()
}

func (r *run) checkRunning() {
	for id, s := range r.servers {
		if s != nil && s.wanted && !s.Running() {
			r.t.Fatalf("node %d stopped by itself, with status %d", id, s.AwaitExit())
		}
	}
}

// dumpStacks ends the nodes so that their logs show where each was stuck.
func (r *run) dumpStacks() {
	for _, s := range r.servers[1:] {
		if s.Running() {
			s.Signal(syscall.SIGQUIT)
		}
	}
	time.Sleep(time.Second)
}

func (r *run) awaitReady(id int) {
	r.await(fmt.Sprintf("node %d to be ready", id), func() error {
		status, body, err := r.servers[id].Get("/readyz")
		if err == nil && status != http.StatusOK {
			return fmt.Errorf("status %d: %s", status, body)
		}
		return err
	})
}

func (r *run) awaitAllReady() {
	for id := 1; id <= nodes; id++ {
		r.awaitReady(id)
	}
}
