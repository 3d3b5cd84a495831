package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/api"
)

func newTenantPinCommand(app *app) *cobra.Command {
	var pin api.NewPin
	var both string
	cmd := &cobra.Command{
		Use:   "pin NAME",
		Short: "Keep a tenant on a pool of nodes, and every other tenant off it",
		Long: `Keep a tenant on a pool of brokers, of storage nodes or of both, and every other
tenant off it. A node's pool is its 'serve --pool'. With no flag, show the pin.

The pin covers the topics created under it, and moves them when it changes.
Topics from before a tenant's first pin cannot move, so they need --leave-existing.
'millrace status' is healthy again once everything has moved.`,
		Example: `  millrace tenant pin acme --pool gold
  millrace tenant pin acme --brokers gold --storage nvme`,
		Args: arguments("NAME"),
	}
	flags := cmd.Flags()
	flags.StringVar(&both, "pool", "", "the `POOL` for both roles")
	flags.StringVar(&pin.Brokers, "brokers", "", "the `POOL` whose brokers lead its partitions")
	flags.StringVar(&pin.Storage, "storage", "", "the `POOL` whose disks hold its messages")
	flags.BoolVar(&pin.LeaveExisting, "leave-existing", false, "let the topics that cannot move stay on the shared nodes")
	cmd.RunE = app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
		switch {
		case both != "" && pin.Brokers+pin.Storage != "":
			return usagef("--pool stands for both --brokers and --storage, so give it alone")
		case both != "":
			pin.Brokers, pin.Storage = both, both
		case !flags.Changed("pool") && !flags.Changed("brokers") && !flags.Changed("storage") && !pin.LeaveExisting:
			return app.printPin(client.Pin(ctx, args[0]))
		}
		return app.printPin(client.SetPin(ctx, args[0], pin))
	})
	return cmd
}

func newTenantUnpinCommand(app *app) *cobra.Command {
	var consent consent
	cmd := &cobra.Command{
		Use:     "unpin NAME",
		Short:   "Return a tenant to the shared nodes",
		Example: "  millrace tenant unpin acme --yes",
		Args:    arguments("NAME"),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			pin, err := client.Pin(ctx, args[0])
			if err != nil || pin.Brokers+pin.Storage == "" {
				return app.printPin(pin, err)
			}
			proceed, err := app.confirm(ctx, consent, "let tenant "+args[0]+" share nodes again, and open its pools to every tenant unless another is pinned there")
			if proceed {
				pin, err = client.Unpin(ctx, args[0])
			}
			return app.printPin(pin, err)
		}),
	}
	consent.addFlags(cmd)
	return cmd
}

func (a *app) printPin(pin api.Pin, err error) error {
	if err != nil {
		return err
	}
	if a.wantsJSON() {
		return a.printJSON(pin)
	}
	t := newTable("TENANT", "BROKERS", "STORAGE", "TOPICS OUTSIDE")
	t.add(pin.Tenant, poolName(pin.Brokers), poolName(pin.Storage), pin.Outside)
	return a.printTables(t)
}
