//go:build root && linux

package faults

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

const (
	// binaryVariable names the server to test. Without it, one is built.
	binaryVariable = "MILLRACE_BINARY"
	// isolatedVariable marks the copy of this program that is in the namespaces.
	isolatedVariable = "FAULTS_ISOLATED"
)

// TestMain runs the tests again in new network and mount namespaces, so that
// they can neither reach nor change the machine's own network.
func TestMain(m *testing.M) {
	if os.Getenv(isolatedVariable) != "" {
		os.Exit(m.Run())
	}
	if err := runIsolated(); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func runIsolated() error {
	if os.Geteuid() != 0 {
		return errors.New("the fault test makes network namespaces, so it must run as root")
	}
	for _, tool := range []string{"ip", "nft"} {
		if _, err := exec.LookPath(tool); err != nil {
			return fmt.Errorf("the fault test needs iproute2 and nftables: %w", err)
		}
	}
	binary := os.Getenv(binaryVariable)
	if binary == "" {
		dir, err := os.MkdirTemp("", "millrace-build-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		binary = filepath.Join(dir, "millrace")
		build := exec.Command("go", "build", "-o", binary, "../../cmd/millrace")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("build the server: %w\n%s", err, output)
		}
	}
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env = append(os.Environ(), binaryVariable+"="+binary, isolatedVariable+"=1")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	return cmd.Run()
}
