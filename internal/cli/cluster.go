package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/api"
)

func newClusterCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{Use: "cluster", Short: "Get a cluster serving again after data or its metadata is lost"}
	cmd.AddCommand(newAcceptLossCommand(app), newRecoverCommand(app))
	return cmd
}

func newAcceptLossCommand(app *app) *cobra.Command {
	var consent consent
	cmd := &cobra.Command{
		Use:   "accept-loss",
		Short: "Give up messages of which no intact copy is left",
		Long: `Give up messages of which no intact copy is left, so that their partitions can
serve again. Millrace never decides this by itself.

It offers only what is damaged on every replica, or on disks that no node has.
Data on a node that is down is offered once that node has been removed.`,
		Example: `  millrace cluster accept-loss --dry-run
  millrace cluster accept-loss --yes`,
		RunE: app.withClient(func(ctx context.Context, client *api.Client, _ []string) error {
			loss, err := client.Loss(ctx)
			if err == nil && len(loss.Steps) == 0 {
				app.notef("Nothing is waiting to be given up, so nothing was changed.")
			} else if err == nil {
				err = app.acceptLoss(ctx, client, loss, consent)
			}
			if err != nil || !app.wantsJSON() {
				return err
			}
			return app.printJSON(loss)
		}),
	}
	consent.addFlags(cmd)
	return cmd
}

func (a *app) acceptLoss(ctx context.Context, client *api.Client, loss api.Loss, consent consent) error {
	for _, step := range loss.Steps {
		a.notef("- %s", step)
	}
	plan := "give up the above for good"
	if loss.Topics > 0 {
		plan += fmt.Sprintf(", and move the next offsets of %s ahead by 2^40 so that none is used twice", counted(loss.Topics, "topic"))
	}
	proceed, err := a.confirm(ctx, consent, plan)
	if proceed {
		if _, err = client.AcceptLoss(ctx, loss.Token); err == nil {
			a.notef("Accepted. 'millrace status' shows when everything is serving.")
		}
	}
	return err
}
