package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/secret"
)

func newUserCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:        "user",
		Short:      "Manage users, their passwords and their API tokens",
		Long:       "A user is NAME, of the whole cluster, or TENANT/NAME. A tenant's own users may\nleave the tenant out.",
		SuggestFor: []string{"users"},
	}
	cmd.AddCommand(
		newUserCreateCommand(app), newUserListCommand(app), newUserDescribeCommand(app), newUserAlterCommand(app),
		newUserPasswordCommand(app), newUserDeleteCommand(app), newTokenCommand(app), newWhoAmICommand(app),
	)
	return cmd
}

// newPasswordFlags say where a new password comes from.
type newPasswordFlags struct {
	file string
	none bool
}

func (f *newPasswordFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.file, "new-password-file", "", "read the password from `FILE`, or - for standard input, instead of asking")
	cmd.Flags().BoolVar(&f.none, "no-password", false, "allow only tokens and certificates")
	cmd.MarkFlagsMutuallyExclusive("new-password-file", "no-password")
}

// read returns nil for no password.
func (f *newPasswordFlags) read(ctx context.Context, app *app) (_ *string, err error) {
	var password, again secret.Secret
	switch {
	case f.none:
		return nil, nil
	case f.file == "-":
		password, err = secret.ReadFrom(interruptible(ctx, app.stdin), "standard input")
	case f.file != "":
		password, err = secret.Read(f.file)
	case !isTerminal(app.stdin):
		err = usagef("there is no terminal to ask for a password at: give --new-password-file, or --no-password")
	default:
		if password, err = app.askSecret(ctx, "New password"); err == nil {
			again, err = app.askSecret(ctx, "Once more")
		}
		if err == nil && again.Reveal() != password.Reveal() {
			err = errors.New("the passwords differ, so nothing was changed")
		}
	}
	return new(password.Reveal()), err
}

func newUserCreateCommand(app *app) *cobra.Command {
	var request api.NewUser
	var password newPasswordFlags
	cmd := &cobra.Command{
		Use: "create NAME", Short: "Create a user", SuggestFor: []string{"add", "new"},
		Example: `  millrace user create acme/ann --role admin
  millrace user create acme/billing --role reader@acme/prod --home acme/prod --no-password`,
		Args: arguments("NAME"),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) (err error) {
			request.Name = args[0]
			if request.Password, err = password.read(ctx, app); err != nil {
				return err
			}
			return app.printUser(client.CreateUser(ctx, request))
		}),
	}
	cmd.Flags().StringSliceVar(&request.Roles, "role", nil, "a `ROLE`, or ROLE@SCOPE; may be repeated")
	cmd.Flags().StringVar(&request.Namespace, "home", "", "the `tenant/namespace` of the user's clients (default: the tenant's default)")
	password.add(cmd)
	return cmd
}

func newUserListCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use: "list [PREFIX]", Short: "List users", SuggestFor: []string{"ls"},
		Example: "  millrace user list\n  millrace user list acme/",
		Args:    arguments("[PREFIX]"),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			users, err := allPages(func(after string) ([]api.User, string, error) {
				page, err := client.Users(ctx, strings.Join(args, ""), after)
				return page.Users, page.Next, err
			})
			if err != nil {
				return err
			}
			if app.wantsJSON() {
				return printJSONRows(app, users)
			}
			return app.printTables(userTable(users...))
		}),
	}
}

func newUserDescribeCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use: "describe NAME", Short: "Show a user's roles and tokens", Example: "  millrace user describe acme/ann",
		Args: arguments("NAME"), ValidArgsFunction: app.completeFirst(userNames),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			return app.printUser(client.User(ctx, args[0]))
		}),
	}
}

func newUserAlterCommand(app *app) *cobra.Command {
	var change api.UserChange
	var add, remove []string
	cmd := &cobra.Command{
		Use: "alter NAME", Short: "Change a user's roles or home namespace",
		Example: "  millrace user alter acme/ann --add-role writer@acme/prod --remove-role admin",
		Args:    arguments("NAME"), ValidArgsFunction: app.completeFirst(userNames),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			before, err := client.User(ctx, args[0])
			if err != nil {
				return err
			}
			for _, role := range remove {
				if !slices.Contains(before.Roles, role) {
					return fmt.Errorf("%s has no role %s, but has %v", before.Name, role, before.Roles)
				}
			}
			if len(add)+len(remove) > 0 {
				kept := slices.DeleteFunc(append([]string{}, before.Roles...), func(role string) bool { return slices.Contains(remove, role) })
				change.Roles = append(kept, add...)
			}
			after, err := client.AlterUser(ctx, args[0], change)
			if err == nil {
				app.notef("Before, %s had the home %s and the roles %v.", before.Name, before.Namespace, before.Roles)
			}
			return app.printUser(after, err)
		}),
	}
	cmd.Flags().StringSliceVar(&add, "add-role", nil, "give a `ROLE`, or ROLE@SCOPE; may be repeated")
	cmd.Flags().StringSliceVar(&remove, "remove-role", nil, "take a `ROLE` away; may be repeated")
	cmd.Flags().StringVar(&change.Namespace, "home", "", "the `tenant/namespace` of the user's clients, from when they next connect")
	cmd.MarkFlagsOneRequired("add-role", "remove-role", "home")
	return cmd
}

func newUserPasswordCommand(app *app) *cobra.Command {
	var password newPasswordFlags
	cmd := &cobra.Command{
		Use: "password NAME", Short: "Replace a user's password, and close the connections that used the old one", SuggestFor: []string{"passwd"},
		Example: "  millrace user password acme/ann\n  millrace user password acme/ann --new-password-file new.txt",
		Args:    arguments("NAME"), ValidArgsFunction: app.completeFirst(userNames),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			text, err := password.read(ctx, app)
			if err != nil {
				return err
			}
			return app.printUser(client.AlterUser(ctx, args[0], api.UserChange{Password: text, RemovePassword: text == nil}))
		}),
	}
	password.add(cmd)
	return cmd
}

func newUserDeleteCommand(app *app) *cobra.Command {
	var flags consent
	cmd := &cobra.Command{
		Use: "delete NAME", Short: "Delete a user, and close their connections", SuggestFor: []string{"rm", "remove"},
		Example: "  millrace user delete acme/ann",
		Args:    arguments("NAME"), ValidArgsFunction: app.completeFirst(userNames),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			user, err := client.DeleteUser(ctx, args[0], true)
			if err != nil {
				return err
			}
			ok, err := app.confirm(ctx, flags, fmt.Sprintf("delete the user %s, with %s, and close their connections", user.Name, counted(len(user.Tokens), "token")))
			if ok {
				user, err = client.DeleteUser(ctx, args[0], false)
			}
			if err != nil || !app.wantsJSON() {
				return err
			}
			return app.printJSON(user)
		}),
	}
	flags.addFlags(cmd)
	return cmd
}

func newWhoAmICommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use: "whoami", Short: "Show who the server takes you for", Example: "  millrace user whoami",
		RunE: app.withClient(func(ctx context.Context, client *api.Client, _ []string) error {
			session, err := client.Session(ctx)
			switch {
			case err != nil:
				return err
			case session.Auth && session.User == nil:
				return &api.Error{Code: api.Unauthenticated, Message: "you are not logged in"}
			case app.wantsJSON():
				return app.printJSON(session)
			case !session.Auth:
				app.notef("The server requires no login, so everyone may do anything.")
				return nil
			}
			u, shown := session.User, newTable("NAME", "HOME", "ROLES", "LOGIN", "EXPIRES")
			shown.add(u.Name, u.Namespace, strings.Join(u.Roles, ","), u.Method, expiry(u.Expires))
			return app.printTables(shown)
		}),
	}
}

func (a *app) printUser(user api.User, err error) error {
	switch {
	case err != nil:
		return err
	case a.wantsJSON():
		return a.printJSON(user)
	case len(user.Tokens) > 0:
		return a.printTables(userTable(user), tokenTable(user.Tokens))
	}
	return a.printTables(userTable(user))
}

func userTable(users ...api.User) *table {
	shown := newTable("NAME", "HOME", "ROLES", "PASSWORD", "TOKENS")
	for _, u := range users {
		shown.add(u.Name, u.Namespace, strings.Join(u.Roles, ","), wordIf(u.HasPassword, "yes"), len(u.Tokens))
	}
	return shown
}

func userNames(ctx context.Context, client *api.Client, prefix string) (names []string) {
	page, _ := client.Users(ctx, prefix, "")
	for _, user := range page.Users {
		names = append(names, user.Name)
	}
	return names
}
