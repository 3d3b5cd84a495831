//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/millrace-io/millrace/bench/kafka"
)

// process is a running server.
type process struct {
	cmd     *exec.Cmd
	started time.Time
	exited  chan struct{}
}

func startProcess(argv []string, logPath string) (*process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &process{cmd: exec.Command(argv[0], argv[1:]...), started: time.Now(), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	// No server outlives the benchmark, however that ends.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // most are killed
		close(p.exited)
	}()
	return p, nil
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // fails only if it has exited
	<-p.exited
}

func (p *process) procFile(name string) string {
	return fmt.Sprintf("/proc/%d/%s", p.cmd.Process.Pid, name)
}

// usage is what processes have cost.
type usage struct {
	cpuSeconds float64
	peakMiB    float64
}

func (p *process) usage() (usage, error) {
	stat, err := os.ReadFile(p.procFile("stat"))
	if err != nil {
		return usage{}, err
	}
	// proc_pid_stat(5): after the name come the state and, 11 fields on, user
	// and system time in hundredths of a second.
	var user, system, peakKiB float64
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if _, err := fmt.Sscan(fields[11]+" "+fields[12], &user, &system); err != nil {
		return usage{}, err
	}
	if _, err := fmt.Sscan(procValue(p.procFile("status"), "VmHWM"), &peakKiB); err != nil {
		return usage{}, fmt.Errorf("read the peak memory of %s: %w", p.cmd.Path, err)
	}
	return usage{cpuSeconds: (user + system) / 100, peakMiB: peakKiB / 1024}, nil
}

// forgetPeak lowers the recorded peak to what is resident now.
func (p *process) forgetPeak() error {
	return os.WriteFile(p.procFile("clear_refs"), []byte("5"), 0)
}

// procValue returns what follows "key:" in a file, or nothing.
func procValue(path, key string) string {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == key {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func describeMachine() string {
	kib, _ := strconv.Atoi(strings.TrimSuffix(procValue("/proc/meminfo", "MemTotal"), " kB"))
	return fmt.Sprintf("%d cores (%s) and %.0f GiB, shared by client and servers; %s; Kafka %s",
		runtime.NumCPU(), procValue("/proc/cpuinfo", "model name"), float64(kib)/(1<<20), runtime.Version(), kafka.Version)
}

// runTool runs a command to its end, and returns its output.
func runTool(ctx context.Context, dir string, argv ...string) (string, error) {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", strings.Join(argv, " "), err, output)
	}
	return strings.TrimSpace(string(output)), nil
}

// await polls until done says so, done fails, or the limit passes.
func await(ctx context.Context, what string, limit, interval time.Duration, done func() (bool, error)) error {
	for deadline := time.Now().Add(limit); time.Now().Before(deadline); {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := sleep(ctx, interval); err != nil {
			return err
		}
	}
	return fmt.Errorf("waited %s for %s", limit, what)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
