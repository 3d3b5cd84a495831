// Package cli is the millrace command line.
//
// Data goes to standard output, as a table or as JSON; progress, questions and
// messages go to standard error. A command reaches the process only through its
// app, so tests run the same code that users do.
package cli

import (
	"cmp"
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"
)

// app is what every command shares: the streams and the global flags.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer

	server    string
	namespace string
	output    choice
}

// Run runs the command that args name, without the program's own name. It
// returns the failure unprinted.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) error {
	root := newRootCommand(&app{stdin: stdin, stdout: stdout, stderr: stderr})
	// Cobra falls back to the process's arguments when given nil.
	root.SetArgs(append([]string{}, args...))
	cmd, err := root.ExecuteContextC(ctx)
	return withAdvice(cmd, err)
}

func newRootCommand(app *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "millrace",
		Short: "A durable message broker that Kafka clients use unchanged",
		Example: `  millrace serve
  echo hello | millrace produce greetings
  millrace consume greetings --until end`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(app.stdin)
	root.SetOut(app.stdout)
	root.SetErr(app.stderr)

	flags := root.PersistentFlags()
	flags.StringVar(&app.server, "server", cmp.Or(os.Getenv("MILLRACE_SERVER"), defaultServer),
		"a node's HTTP address, as `HOST`, HOST:PORT or a URL; also MILLRACE_SERVER")
	flags.StringVarP(&app.namespace, "namespace", "N", "public/default", "the `tenant/namespace` that names belong to")
	app.output = newChoice("table", "json")
	flags.VarP(&app.output, "output", "o", "how results are printed")
	completeFlag(root, "output", app.output.complete)

	root.AddCommand(
		newServeCommand(app),
		newDemoCommand(app),
		newProduceCommand(app),
		newConsumeCommand(app),
		newTopicCommand(app),
		newQueueCommand(app),
		newSubCommand(app),
		newDLQCommand(app),
		newTxnCommand(app),
		newStatusCommand(app),
		newNodeCommand(app),
		newClusterCommand(app),
		newInspectCommand(app),
		newBenchCommand(app),
		newVersionCommand(app),
	)
	root.InitDefaultCompletionCmd()
	checkUsage(root)
	return root
}
