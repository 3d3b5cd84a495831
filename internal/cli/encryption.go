package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/api"
)

func newEncryptionCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{Use: "encryption", Short: "Show encryption at rest, and rotate its master key"}
	cmd.AddCommand(newEncryptionStatusCommand(app), newRotateCommand(app))
	return cmd
}

func newEncryptionStatusCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Say whether data is encrypted, and which master key it needs",
		Example: `  millrace encryption status`,
		RunE: app.withClient(func(ctx context.Context, client *api.Client, _ []string) error {
			e, err := client.Encryption(ctx)
			if err != nil {
				return err
			}
			if app.wantsJSON() {
				return app.printJSON(e)
			}
			t := newTable()
			switch {
			case e.On:
				t.add("Encryption at rest", "on")
				t.add("Master key", strings.Join(e.MasterKeys, ", "))
				t.add("Tenant keys", e.TenantKeys)
			case len(e.WaitingFor) > 0:
				t.add("Encryption at rest", fmt.Sprint("off, until these nodes are restarted with the others' master key: ", e.WaitingFor))
			default:
				t.add("Encryption at rest", "off")
			}
			if len(e.MasterKeys) > 1 {
				app.notef("A rotation has not ended, so keep each of these keys. 'millrace encryption rotate' ends it.")
			}
			return app.printTables(t)
		}),
	}
}

func newRotateCommand(app *app) *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "rotate",
		Short: "Move to the master key that is first in every broker's file",
		Long: `Move to a new master key, while the cluster runs. No message is rewritten.

First put the new key on the first line of every broker's --master-key-file, above
the old one. Nothing is changed unless every broker has it. Afterwards the old key
can be taken out.`,
		Example: `  millrace encryption rotate --dry-run
  millrace encryption rotate`,
		RunE: app.withClient(func(ctx context.Context, client *api.Client, _ []string) error {
			r, err := client.RotateMasterKey(ctx, dryRun)
			switch {
			case err != nil:
				return err
			case app.wantsJSON():
				return app.printJSON(r)
			case slices.Equal(r.From, []string{r.To}):
				app.notef("Master key %s is in use already. Put a new key first in every broker's file.", r.To)
			case dryRun:
				app.notef("Every broker has master key %s, so this would move to it. Nothing was changed.", r.To)
			case len(r.From) == 0:
				app.notef("Encryption at rest is now on, with master key %s.", r.To)
			default:
				app.notef("Moved from master key %s to %s, which is the only one needed now.", r.From[len(r.From)-1], r.To)
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "check that every broker has the new key, and change nothing")
	return cmd
}
