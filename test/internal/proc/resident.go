package proc

import (
	"fmt"
	"os"
	"runtime"
	"strings"
)

// PeakResidentBytes returns the most memory that this run has had resident, as the
// kernel counts it. The test is skipped on systems other than Linux.
func (n *Node) PeakResidentBytes() int64 {
	n.t.Helper()
	if runtime.GOOS != "linux" {
		n.t.Skip("peak memory is read from /proc")
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.cmd.Process.Pid))
	if err != nil {
		n.t.Fatal(err)
	}
	var kib int64
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		n.t.Fatalf("read the peak memory of the node at %s: %v", n.Peer, err)
	}
	return kib << 10
}
