package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/api"
)

// blockedPatience is how long a drain may seem unable to finish before the
// command says so. Its shards move meanwhile.
const blockedPatience = 2 * time.Second

func newNodeCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{Use: "node", Short: "List, drain and remove a cluster's nodes", SuggestFor: []string{"nodes", "broker", "brokers"}}
	cmd.AddCommand(newNodeListCommand(app), newNodeDrainCommand(app), newNodeRemoveCommand(app))
	return cmd
}

func newNodeListCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:        "list",
		Short:      "List the nodes, with what each holds",
		SuggestFor: []string{"ls"},
		Example:    "  millrace node list",
		RunE: app.withClient(func(ctx context.Context, client *api.Client, _ []string) error {
			nodes, err := client.Nodes(ctx)
			if err != nil {
				return err
			}
			return app.printNodes(nodes...)
		}),
	}
}

func (a *app) printNodes(nodes ...api.Node) error {
	if a.wantsJSON() {
		return printJSONRows(a, nodes)
	}
	return a.printTables(nodeTable(nodes...))
}

func nodeTable(nodes ...api.Node) *table {
	t := newTable("NODE", "STATE", "PEER", "ROLES", "ZONE", "POOL", "SHARDS", "LEDGERS", "SEALED", "FREE")
	for _, n := range nodes {
		state, roles := "down", slices.Clone(n.Roles)
		if n.Up {
			state = "up"
		}
		if n.Drained() {
			state += ",drained"
		} else if n.Draining {
			state += ",draining"
		}
		if n.Voter {
			roles = append(roles, "voter")
		}
		var free []string
		for _, d := range n.Disks {
			if n.Up {
				free = append(free, byteSize(d.FreeBytes))
			}
		}
		t.add(n.ID, state, n.Peer, strings.Join(roles, ","), n.Zone, n.Pool, n.Shards, n.Replicas.Ledgers, byteSize(n.Replicas.Bytes), strings.Join(free, ", "))
	}
	return t
}

// withNode is withClient for a command whose argument is a node's id.
func (a *app) withNode(run func(ctx context.Context, client *api.Client, id int32) error) func(*cobra.Command, []string) error {
	return a.withClient(func(ctx context.Context, client *api.Client, args []string) error {
		id, err := strconv.ParseInt(args[0], 10, 32)
		if err != nil {
			return usagef("%q is not a node's id; 'millrace node list' shows them", args[0])
		}
		return run(ctx, client, int32(id))
	})
}

func newNodeDrainCommand(app *app) *cobra.Command {
	var undo, noWait bool
	cmd := &cobra.Command{
		Use:   "drain ID",
		Short: "Move a node's shards and replicas to the others",
		Long: `Move a node's shards and replicas to the others, and give it no more.

The node gives a replica up only once the new one is whole. Interrupting the
command stops the wait but not the drain; --undo stops the drain.`,
		SuggestFor: []string{"decommission", "cordon"},
		Example: `  millrace node drain 4
  millrace node drain 4 --undo`,
		Args: arguments("ID"),
		RunE: app.withNode(func(ctx context.Context, client *api.Client, id int32) error {
			node, err := client.SetDraining(ctx, id, !undo)
			if err == nil && !undo && !noWait {
				if node, err = app.awaitDrain(ctx, client, node); err == nil {
					app.notef("Node %d is drained. To take it out for good: millrace node remove %d", id, id)
				}
			}
			if err != nil {
				return err
			}
			return app.printNodes(node)
		}),
	}
	cmd.Flags().BoolVar(&undo, "undo", false, "stop draining, and let the node be given work again")
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "start the drain and return")
	return cmd
}

func (a *app) awaitDrain(ctx context.Context, client *api.Client, node api.Node) (api.Node, error) {
	id := node.ID
	var progress atomic.Value
	note := func(seconds float64) {
		progress.Store(fmt.Sprintf("Draining node %d: %s and %s (%s) to go; copying ends in about %s", id, counted(node.Shards, "shard"),
			counted(node.Replicas.Ledgers, "ledger"), byteSize(node.Replicas.Bytes), time.Duration(seconds+1)*time.Second))
	}
	note(0)
	defer a.showProgress(func() string { return progress.Load().(string) })()
	for moving := time.Now(); !node.Drained(); {
		if !pause(ctx) {
			return node, fmt.Errorf("stopped waiting, but node %d goes on draining; to stop that: millrace node drain %d --undo", id, id)
		}
		status, err := client.Status(ctx)
		i := slices.IndexFunc(status.Nodes, func(n api.Node) bool { return n.ID == id })
		switch {
		case ctx.Err() != nil:
			continue
		case err != nil:
			return node, fmt.Errorf("node %d goes on draining, but: %w", id, err)
		case !status.Metadata.Quorum:
			return node, fmt.Errorf("node %d cannot finish draining while the metadata store has no quorum; see 'millrace status'", id)
		case i < 0 || !status.Nodes[i].Draining:
			return node, fmt.Errorf("someone removed node %d, or undid its drain", id)
		}
		node = status.Nodes[i]
		note(status.Repair.SecondsLeft)
		if node.DrainBlocked == "" {
			moving = time.Now()
		} else if time.Since(moving) > blockedPatience {
			return node, fmt.Errorf("node %d cannot finish draining: %s\nIt is given no new work, and goes on once that changes. "+
				"Add a node with 'millrace serve --join', or stop with 'millrace node drain %d --undo'", id, node.DrainBlocked, id)
		}
	}
	return node, nil
}

func newNodeRemoveCommand(app *app) *cobra.Command {
	var (
		consent    consent
		acceptLoss bool
	)
	cmd := &cobra.Command{
		Use:   "remove ID",
		Short: "Take a node out of the cluster for good",
		Long: `Take a node out of the cluster for good, and replace its replicas.

Drain a running node first; one that is down can be removed at once. It is
refused while it would lose data, or leave too few nodes to take writes.`,
		SuggestFor: []string{"rm", "delete"},
		Example: `  millrace node remove 4 --dry-run
  millrace node remove 4 --yes`,
		Args: arguments("ID"),
		RunE: app.withNode(func(ctx context.Context, client *api.Client, id int32) error {
			removal, err := client.RemoveNode(ctx, id, acceptLoss, true)
			if err != nil {
				return err
			}
			for _, warning := range removal.Warnings {
				app.notef("%s", warning)
			}
			plan := fmt.Sprintf("remove node %d (%s) for good", id, removal.Node.Peer)
			if lost := removal.Lost; lost.Ledgers > 0 {
				plan += fmt.Sprintf(", and with it %s (%s) that the running nodes cannot recover", counted(lost.Ledgers, "ledger"), byteSize(lost.Bytes))
			}
			proceed, err := app.confirm(ctx, consent, plan)
			if proceed {
				if removal, err = client.RemoveNode(ctx, id, acceptLoss, false); err == nil {
					app.notef("Removed node %d. 'millrace status' shows what is left to do.", id)
				}
			}
			if err != nil || !app.wantsJSON() {
				return err
			}
			return app.printJSON(removal)
		}),
	}
	consent.addFlags(cmd)
	cmd.Flags().BoolVar(&acceptLoss, "accept-loss", false, "remove a node that is down even if data is lost with it")
	return cmd
}
