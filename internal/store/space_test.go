package store

import (
	"testing"

	"github.com/millrace-io/millrace/internal/catalog"
)

func TestAFullDiskStaysFullUntilItHasRealRoom(t *testing.T) {
	withRig(t, catalog.DefaultClass.Durability, func(r *rig) {
		const reserve = 256 << 20
		for _, step := range []struct {
			freeBytes int64
			full      bool
		}{{reserve + block, false}, {reserve - block, true}, {reserve + 100*block, true}, {reserve + reserve/4, false}, {reserve, false}} {
			r.disk.LeaveFree(step.freeBytes)
			if r.store.space.measure(); r.store.Space().Full != step.full {
				t.Fatalf("with %d bytes free, full is %t", step.freeBytes, !step.full)
			}
		}
	})
}
