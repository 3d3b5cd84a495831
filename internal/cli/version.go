package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/version"
)

func newVersionCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print this program's version",
		Example: "  millrace version -o json",
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if app.wantsJSON() {
				return app.printJSON(map[string]string{"version": version.String(), "go": runtime.Version(), "platform": platform})
			}
			_, err := fmt.Fprintf(app.stdout, "millrace %s (%s, %s)\n", version.String(), runtime.Version(), platform)
			return err
		},
	}
}
