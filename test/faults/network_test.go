//go:build root && linux

package faults

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// The test runs in network and mount namespaces of its own (see isolated), where
// it holds a bridge. Each node is in a further namespace on that bridge. Nothing
// has a route out, and the kernel removes it all when the processes end.

func nodeIP(id int) string    { return fmt.Sprintf("10.77.0.%d", id) }
func namespace(id int) string { return fmt.Sprintf("node%d", id) }

func command(t *testing.T, stdin string, argv ...string) {
	t.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin = strings.NewReader(stdin)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s%s", strings.Join(argv, " "), err, stdin, output)
	}
}

func buildNetwork(t *testing.T) {
	if addresses, err := net.InterfaceAddrs(); err != nil || len(addresses) > 0 {
		t.Fatalf("the network namespace is not new: it has the addresses %v (%v)", addresses, err)
	}
	const names = "/var/run/netns"
	if err := os.MkdirAll(names, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(syscall.Mount("tmpfs", names, "tmpfs", 0, ""), syscall.Mount("proc", "/proc", "proc", 0, "")); err != nil {
		t.Fatal(err)
	}
	ip := func(format string, args ...any) {
		t.Helper()
		command(t, "", strings.Fields("ip "+fmt.Sprintf(format, args...))...)
	}
	ip("link set lo up")
	ip("link add hub up type bridge")
	ip("address add %s/24 dev hub", nodeIP(254))
	for id := 1; id <= nodes; id++ {
		name := namespace(id)
		ip("netns add %s", name)
		ip("link add %s type veth peer name eth0 netns %s", name, name)
		ip("link set %s master hub up", name)
		ip("-netns %s address add %s/24 dev eth0", name, nodeIP(id))
		ip("-netns %s link set eth0 up", name)
		ip("-netns %s link set lo up", name)
	}
}

// filter replaces, in one step, the rules for what a node drops. Each is an
// nftables match on arriving packets or on leaving ones, or empty.
func filter(t *testing.T, id int, arriving, leaving string) {
	t.Helper()
	rules := "flush ruleset\nadd table ip faults\n"
	for hook, match := range map[string]string{"input": arriving, "output": leaving} {
		if match != "" {
			rules += fmt.Sprintf("add chain ip faults %[1]s { type filter hook %[1]s priority 0; }\nadd rule ip faults %[1]s %[2]s drop\n", hook, match)
		}
	}
	command(t, rules, "ip", "netns", "exec", namespace(id), "nft", "-f", "-")
}

// peersOf returns the other nodes, as an nftables set. Clients are not among
// them, so they reach both sides of every partition.
func peersOf(id int) string {
	var peers []string
	for other := 1; other <= nodes; other++ {
		if other != id {
			peers = append(peers, nodeIP(other))
		}
	}
	return "{ " + strings.Join(peers, ", ") + " }"
}
