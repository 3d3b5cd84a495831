package cli

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
)

func newContextCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "context",
		Short: "Save servers and credentials, and choose among them",
		Long: `A context saves the flags and variables that reach a server and log in. Every
command uses the current one, unless it is given --context or another --server.

They are kept in millrace/contexts.json in your configuration directory, or in
the file MILLRACE_CONTEXTS, which only you can read.`,
		SuggestFor: []string{"contexts", "login", "profile"},
	}
	cmd.AddCommand(newContextCreateCommand(app), newContextListCommand(app), newContextUseCommand(app), newContextDeleteCommand(app))
	return cmd
}

func newContextCreateCommand(app *app) *cobra.Command {
	var replace, noCheck bool
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Check a server and a login, save them, and make them current",
		Long: `A password or token that is typed, or is in a variable, is saved as it is.
Of one in a file, only the path is saved.`,
		SuggestFor: []string{"add", "save", "set"},
		Example: `  millrace context create prod --server https://broker1:8080 --ca-file ca.pem --user ann
  millrace context create ci --server https://broker1:8080 --token-file /run/secrets/token`,
		Args: arguments("NAME"),
	}
	cmd.Flags().BoolVar(&replace, "replace", false, "replace a context of that name")
	cmd.Flags().BoolVar(&noCheck, "no-check", false, "save it without calling the server")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		saved, err := loadContexts()
		if err != nil {
			return err
		}
		if _, exists := saved.Contexts[args[0]]; exists && !replace {
			return fmt.Errorf("the context %q exists: add --replace", args[0])
		}
		p := app.flagged.over(profileFromVariables()).over(profile{Server: defaultServer})
		for _, path := range []*string{&p.PasswordFile, &p.TokenFile, &p.CAFile, &p.CertFile, &p.CertKeyFile} {
			if *path != "" {
				if *path, err = filepath.Abs(*path); err != nil {
					return err
				}
			}
		}
		client, err := app.clientOf(cmd.Context(), &p)
		if err == nil && !noCheck {
			_, err = client.Server(cmd.Context())
		}
		if err != nil {
			return err
		}
		if saved.Contexts == nil {
			saved.Contexts = map[string]profile{}
		}
		saved.Current, saved.Contexts[args[0]] = args[0], p
		if err := saved.save(); err != nil {
			return err
		}
		app.notef("Saved the context %s, which is now the current one.", args[0])
		return nil
	}
	return cmd
}

// contextRow is what may be shown of a context.
type contextRow struct {
	Name      string `json:"name"`
	Current   bool   `json:"current"`
	Server    string `json:"server"`
	Namespace string `json:"namespace,omitempty"`
	Login     string `json:"login,omitempty"`
}

func newContextListCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the saved contexts", SuggestFor: []string{"ls"}, Example: "  millrace context list",
		RunE: func(*cobra.Command, []string) error {
			saved, err := loadContexts()
			if err != nil {
				return err
			}
			var rows []contextRow
			shown := newTable("NAME", "CURRENT", "SERVER", "NAMESPACE", "LOGIN")
			for _, name := range slices.Sorted(maps.Keys(saved.Contexts)) {
				p := saved.Contexts[name]
				login := cmp.Or(p.User, wordIf(p.hasToken(), "token"), wordIf(p.CertFile != "", "certificate"))
				rows = append(rows, contextRow{name, name == saved.Current, p.Server, p.Namespace, login})
				shown.add(name, wordIf(name == saved.Current, "yes"), p.Server, p.Namespace, login)
			}
			if app.wantsJSON() {
				return printJSONRows(app, rows)
			}
			return app.printTables(shown)
		},
	}
}

func wordIf(condition bool, word string) string {
	if condition {
		return word
	}
	return ""
}

func newContextUseCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use: "use NAME", Short: "Make a context the current one", SuggestFor: []string{"select", "switch"}, Example: "  millrace context use prod",
		Args: arguments("NAME"), ValidArgsFunction: completeContexts,
		RunE: func(_ *cobra.Command, args []string) error {
			saved, err := contextsWith(args[0])
			if err != nil {
				return err
			}
			saved.Current = args[0]
			if err := saved.save(); err != nil {
				return err
			}
			app.notef("Commands now go to %s.", saved.Contexts[args[0]].Server)
			return nil
		},
	}
}

func newContextDeleteCommand(app *app) *cobra.Command {
	var flags consent
	cmd := &cobra.Command{
		Use: "delete NAME", Short: "Forget a context", SuggestFor: []string{"rm", "remove"}, Example: "  millrace context delete prod",
		Args: arguments("NAME"), ValidArgsFunction: completeContexts,
		RunE: func(cmd *cobra.Command, args []string) error {
			saved, err := contextsWith(args[0])
			if err != nil {
				return err
			}
			if ok, err := app.confirm(cmd.Context(), flags, fmt.Sprintf("forget the context %s, and any password or token saved in it", args[0])); !ok {
				return err
			}
			if delete(saved.Contexts, args[0]); saved.Current == args[0] {
				saved.Current = ""
			}
			return saved.save()
		},
	}
	flags.addFlags(cmd)
	return cmd
}

func contextsWith(name string) (contexts, error) {
	saved, err := loadContexts()
	if _, exists := saved.Contexts[name]; err == nil && !exists {
		err = unknownContext(name)
	}
	return saved, err
}

func completeContexts(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	saved, _ := loadContexts() // Then there is nothing to offer.
	return slices.Sorted(maps.Keys(saved.Contexts)), cobra.ShellCompDirectiveNoFileComp
}
