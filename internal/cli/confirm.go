package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// consent holds the flags of a destructive verb.
type consent struct{ dryRun, yes bool }

func (c *consent) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "show what would happen, and change nothing")
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask first")
}

// confirm shows plan, which completes "This will ...", and reports whether to
// go ahead. A dry run is the only refusal that is not an error. It asks only at
// a terminal, so that data in a pipe is never taken for an answer.
func (a *app) confirm(ctx context.Context, c consent, plan string) (bool, error) {
	if c.dryRun {
		a.notef("This would %s. Nothing was changed.", plan)
		return false, nil
	}
	a.notef("This will %s.", plan)
	if c.yes {
		return true, nil
	}
	if !isTerminal(a.stdin) {
		return false, errors.New("nothing was changed: there is no terminal to ask at, so add --yes to go ahead")
	}
	fmt.Fprint(a.stderr, "Go ahead? [y/N] ")
	answer, _ := bufio.NewReader(interruptible(ctx, a.stdin)).ReadString('\n')
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return false, errors.New("nothing was changed")
	}
	return true, nil
}
