package cluster

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-io/millrace/test/internal/proc"
)

// awaitLetters waits until dirs are undamaged, and between them hold every letter.
func awaitLetters(t *testing.T, want letters, dirs ...string) {
	t.Helper()
	proc.Eventually(t, func() error {
		var all strings.Builder
		for _, dir := range dirs {
			ledgers, err := inspect(t, dir)
			if err != nil {
				return err
			}
			for _, l := range ledgers {
				text, _ := os.ReadFile(l.File) // It may have been renamed.
				all.Write(text)
			}
		}
		for text := range want {
			if !strings.Contains(all.String(), text) {
				return fmt.Errorf("%s is not in %v", text, dirs)
			}
		}
		return nil
	})
}

func TestDamagedAndDeletedReplicasAreRepaired(t *testing.T) {
	t.Parallel()
	// With one broker, it is known whose replica a read tries first.
	nodes := proc.NewCluster(t, 3)
	broker := nodes[0]
	for _, n := range nodes[1:] {
		n.Args = append(n.Args, "--roles", "storage")
	}
	proc.Start(nodes...)
	newTopic(t, broker, "mail", -1)
	sent := post(t, broker, "mail", "a", 30)
	broker.Stop()
	path, at := find(t, broker.DataDir, letter("a", 7))
	flip(t, path, at)
	broker.Start()
	wantLetters(t, broker, "mail", sent)
	awaitLetters(t, sent, broker.DataDir)
	wantText(t, broker.Log(), "a replica is damaged or missing")

	nodes[1].Stop()
	path, _ = find(t, nodes[1].DataDir, letter("a", 7))
	must(t, os.Remove(path))
	nodes[1].Start()
	awaitLetters(t, sent, nodes[1].DataDir)
	awaitHealth(t, broker)
}

func TestNodeSpreadsOverItsDisksAndAWipedOneIsRefilled(t *testing.T) {
	t.Parallel()
	nodes := proc.NewCluster(t, 3)
	n := nodes[0]
	disks := []string{filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")}
	n.Args = append(n.Args, "--disk", disks[0], "--disk", disks[1])
	proc.Start(nodes...)
	newTopic(t, n, "mail", -1)
	sent := post(t, n, "mail", "a", 30)
	// Each ledger draws its disk at random, and each restart makes new ones.
	proc.Eventually(t, func() error {
		for _, disk := range disks {
			if ledgers, _ := inspect(t, disk); len(ledgers) == 0 {
				nodes[1].Stop()
				nodes[1].Start()
				return fmt.Errorf("%s is never used", disk)
			}
		}
		return nil
	})
	awaitLetters(t, sent, disks...)
	n.Kill()
	if held, _ := inspect(t, disks[0]); !slices.ContainsFunc(held, func(l stored) bool { return len(l.Partitions) > 0 }) {
		slices.Reverse(disks)
	}
	must(t, os.RemoveAll(disks[0]))
	wantText(t, n.Start().Log(), "one of this node's disks is gone or was wiped")
	awaitLetters(t, sent, disks...)
	awaitHealth(t, n)
}

func TestThreeZonesEachHoldEverythingAndSurviveLosingOne(t *testing.T) {
	t.Parallel()
	nodes := proc.NewCluster(t, 4)
	for i, zone := range []string{"west", "west", "north", "east"} {
		nodes[i].Args = append(nodes[i].Args, "--zone", zone)
	}
	proc.Start(nodes...)
	west, from := nodes[:2], nodes[2]
	newTopic(t, from, "mail", -1)
	sent := post(t, from, "mail", "a", 30)
	awaitLetters(t, sent, west[0].DataDir, west[1].DataDir)
	awaitLetters(t, sent, nodes[2].DataDir)
	awaitLetters(t, sent, nodes[3].DataDir)
	proc.Eventually(t, func() error {
		if describe(t, from, west[0]).Voter == describe(t, from, west[1]).Voter {
			return errors.New("the voters are not one to a zone")
		}
		return nil
	})
	west[0].Kill()
	west[1].Kill()
	maps.Copy(sent, post(t, from, "mail", "b", 30))
	wantLetters(t, from, "mail", sent)
}
