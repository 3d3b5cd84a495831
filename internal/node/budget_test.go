package node

import (
	"testing"
	"testing/fstest"
)

func TestBudgetShrinksToFitAContainer(t *testing.T) {
	const mib = 1 << 20
	for name, c := range map[string]struct {
		files map[string]string
		want  int64
	}{
		"no cgroups": {nil, 256 * mib},
		"no limit":   {map[string]string{"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n"}, 256 * mib},
		"a parent's limit": {map[string]string{
			"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/b/memory.max": "4294967296\n", "sys/fs/cgroup/a/memory.max": "536870912\n",
		}, 128 * mib},
		"version 1, seen from inside": {map[string]string{
			"proc/self/cgroup": "5:cpu:/x\n4:memory:/docker/1f\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "33554432\n",
		}, 16 * mib},
	} {
		root := fstest.MapFS{}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := budgetBytes(0, cgroupLimit(root)); got != c.want {
			t.Errorf("%s: the budget is %d MiB, want %d", name, got/mib, c.want/mib)
		}
	}
}

func TestConnectionsLeaveRoomForFilesAndMessages(t *testing.T) {
	for _, c := range []struct {
		descriptors, containerBytes int64
		want                        int
	}{{0, 0, 100_000}, {1 << 20, 64 << 30, 100_000}, {20_000, 0, 16_000}, {1 << 20, 256 << 20, 4096}} {
		if got := maxConnections(c.descriptors, c.containerBytes); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
