package cluster

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/millrace-io/millrace/test/internal/proc"
)

func TestKilledNodeLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	seed := rand.Uint64()
	t.Log("seed", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	pause := func() { time.Sleep(time.Duration(random.IntN(150)) * time.Millisecond) }

	n := proc.NewNode(t)
	n.Launch() // Even the very first start may be cut short.
	pause()
	n.Kill()
	numbers := startCounter(t, n.Start())
	for range 6 {
		pause()
		n.Kill()
		n.Launch() // Die again, most likely during recovery.
		pause()
		n.Kill()
		n.Start()
		numbers.progress()
	}
	numbers.verify(n)
}
