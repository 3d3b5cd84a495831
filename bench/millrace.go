//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	httpPort  = "8080"
	pprofPort = "6060"
)

// millrace runs with its defaults.
type millrace struct {
	binary  string
	profile bool
}

func (millrace) name() string { return "millrace" }

func (m millrace) prepare(_ context.Context, c *cluster, n *node) ([]string, error) {
	argv := []string{m.binary, "serve", "--data-dir", n.dir, "--bind", n.ip}
	if m.profile {
		argv = append(argv, "--listen", "pprof="+n.ip+":"+pprofPort)
	}
	switch {
	case n.id > c.founders:
		argv = append(argv, "--join", c.nodes[0].ip)
	case c.founders > 1:
		var ips []string
		for _, founder := range c.nodes[:c.founders] {
			ips = append(ips, founder.ip)
		}
		argv = append(argv, "--cluster", strings.Join(ips, ","))
	}
	return argv, nil
}

func (millrace) ready(ctx context.Context, n *node) bool {
	_, err := get(ctx, n, httpPort, "/readyz", 2*time.Second)
	return err == nil
}

// counter sums a metric over its labels and the nodes. A node that lacks it is
// an error, so that a renamed metric cannot pass for zero.
func counter(ctx context.Context, nodes []*node, name string) (sum float64, err error) {
	for _, n := range nodes {
		page, err := get(ctx, n, httpPort, "/metrics", 10*time.Second)
		if err != nil {
			return 0, err
		}
		found := false
		for line := range strings.Lines(string(page)) {
			if strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{") {
				fields := strings.Fields(line)
				value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
				if err != nil {
					return 0, err
				}
				sum, found = sum+value, true
			}
		}
		if !found {
			return 0, fmt.Errorf("node %d has no metric %s", n.id, name)
		}
	}
	return sum, nil
}

func saveProfile(ctx context.Context, n *node, d time.Duration, path string) error {
	profile, err := get(ctx, n, pprofPort, fmt.Sprintf("/debug/pprof/profile?seconds=%d", max(1, int(d.Seconds()))), d+10*time.Second)
	if err != nil {
		return err
	}
	return os.WriteFile(path, profile, 0o644)
}

func get(ctx context.Context, n *node, port, path string, limit time.Duration) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+n.ip+":"+port+path, nil)
	if err != nil {
		return nil, err
	}
	request.Close = true // nodes come and go on one address
	response, err := (&http.Client{Timeout: limit}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", request.URL, response.Status)
	}
	return io.ReadAll(response.Body)
}

// ceiling is the program in ./ceiling. It is always a single node.
type ceiling struct{ binary string }

func (ceiling) name() string { return "ceiling" }

func (c ceiling) prepare(_ context.Context, _ *cluster, n *node) ([]string, error) {
	return []string{c.binary, "-listen", n.address(), "-file", filepath.Join(n.dir, "log")}, nil
}

func (ceiling) ready(context.Context, *node) bool { return true }
