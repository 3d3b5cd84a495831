// Package etcdtest runs a real etcd program, for tests of --etcd.
package etcdtest

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"slices"
	"testing"
)

// Start runs the program that $MILLRACE_TEST_ETCD names until the test ends, and
// returns its client address, which may not answer yet. Without that variable
// the test is skipped. If flags give it a certificate, clients need TLS.
func Start(t testing.TB, flags ...string) string {
	t.Helper()
	program := os.Getenv("MILLRACE_TEST_ETCD")
	if program == "" {
		t.Skip("set MILLRACE_TEST_ETCD to the path of an etcd program")
	}
	client, peer := freeAddress(t), "http://"+freeAddress(t)
	url := "http://" + client
	if slices.Contains(flags, "--cert-file") {
		url = "https://" + client
	}
	cmd := exec.Command(program, append(flags, "--data-dir", t.TempDir(), "--log-level", "error",
		"--listen-client-urls", url, "--advertise-client-urls", url,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)...)
	var log bytes.Buffer
	cmd.Stderr = &log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // It reports only the kill.
		if t.Failed() {
			t.Logf("etcd said:\n%s", &log)
		}
	})
	return client
}

func freeAddress(t testing.TB) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return l.Addr().String()
}
