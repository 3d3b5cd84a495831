//go:build root && linux

package faults

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/millrace-io/millrace/test/internal/proc"
)

func TestMain(m *testing.M) { proc.Main(m) }

// isolated says whether this is the copy of the test that has namespaces of its
// own. If not, it runs that copy, which can neither reach nor change the
// machine's network, and whose processes all end when it does.
func isolated(t *testing.T) bool {
	const marker = "FAULTS_ISOLATED"
	if os.Getenv(marker) != "" && os.Getpid() == 1 {
		return true
	}
	if os.Geteuid() != 0 {
		t.Fatal("this test makes network namespaces, so it must run as root")
	}
	for _, tool := range []string{"ip", "nft"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Fatalf("this test needs iproute2 and nftables: %v", err)
		}
	}
	cmd := exec.Command("/proc/self/exe", "-test.run=^"+t.Name()+"$", fmt.Sprint("-test.v=", testing.Verbose()),
		fmt.Sprint("-test.short=", testing.Short()), fmt.Sprint("-seed=", *seedFlag), fmt.Sprint("-duration=", *durationFlag))
	cmd.Env = append(os.Environ(), "MILLRACE_BINARY="+proc.Binary(t), marker+"=1")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL,
	}
	if err := cmd.Run(); err != nil {
		t.Fatal(err)
	}
	return false
}
