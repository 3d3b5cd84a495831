package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/api"
)

func newTokenCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{Use: "token", Short: "Create, list and revoke a user's API tokens", SuggestFor: []string{"tokens"}}
	cmd.AddCommand(newTokenCreateCommand(app), newTokenListCommand(app), newTokenDeleteCommand(app))
	return cmd
}

func newTokenCreateCommand(app *app) *cobra.Command {
	var request api.NewToken
	var ttl string
	cmd := &cobra.Command{
		Use: "create USER", Short: "Print a new token, which has all the user's rights",
		Example: "  millrace user token create acme/billing --ttl 90d --note deploy >token",
		Args:    arguments("USER"), ValidArgsFunction: app.completeFirst(userNames),
	}
	cmd.RunE = app.withClient(func(ctx context.Context, client *api.Client, args []string) (err error) {
		if cmd.Flags().Changed("ttl") {
			if request.TTL, err = parseTTL(ttl); err != nil {
				return err
			}
		}
		token, err := client.CreateToken(ctx, args[0], request)
		if err != nil {
			return err
		}
		if app.wantsJSON() {
			return app.printJSON(token)
		}
		app.notef("Token %s, which expires: %s. It cannot be shown again.", token.ID, expiry(token.Expires))
		_, err = fmt.Fprintln(app.stdout, token.Token)
		return err
	})
	cmd.Flags().StringVar(&ttl, "ttl", "", "how long it lasts, as a `TIME` such as 12h or 90d (default: until it is deleted)")
	cmd.Flags().StringVar(&request.Note, "note", "", "`TEXT` that says what it is for")
	return cmd
}

func parseTTL(text string) (api.Duration, error) {
	d, err := time.ParseDuration(text)
	if digits, ok := strings.CutSuffix(text, "d"); ok {
		var days uint64
		days, err = strconv.ParseUint(digits, 10, 16)
		d = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || d <= 0 {
		return 0, usagef("--ttl: %q is not a time such as 30m, 12h or 90d", text)
	}
	return api.Duration(d), nil
}

func newTokenListCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use: "list USER", Short: "List a user's tokens, without their secrets", SuggestFor: []string{"ls"},
		Example: "  millrace user token list acme/billing",
		Args:    arguments("USER"), ValidArgsFunction: app.completeFirst(userNames),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			user, err := client.User(ctx, args[0])
			if err != nil {
				return err
			}
			if app.wantsJSON() {
				return printJSONRows(app, user.Tokens)
			}
			return app.printTables(tokenTable(user.Tokens))
		}),
	}
}

func newTokenDeleteCommand(app *app) *cobra.Command {
	var flags consent
	cmd := &cobra.Command{
		Use: "delete USER ID", Short: "Revoke a token, and close the connections that use it", SuggestFor: []string{"revoke", "rm"},
		Example: "  millrace user token delete acme/billing mfrggzdfmztwq2lk",
		Args:    arguments("USER", "ID"), ValidArgsFunction: app.completeFirst(userNames),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			token, err := client.DeleteToken(ctx, args[0], args[1], true)
			if err != nil {
				return err
			}
			ok, err := app.confirm(ctx, flags, fmt.Sprintf("revoke the token %s of %s, and close the connections that use it", token.ID, args[0]))
			if ok {
				token, err = client.DeleteToken(ctx, args[0], args[1], false)
			}
			if err != nil || !app.wantsJSON() {
				return err
			}
			return app.printJSON(token)
		}),
	}
	flags.addFlags(cmd)
	return cmd
}

func tokenTable(tokens []api.Token) *table {
	shown := newTable("TOKEN", "CREATED", "EXPIRES", "NOTE")
	for _, t := range tokens {
		shown.add(t.ID, t.Created.UTC().Format(time.RFC3339), expiry(t.Expires), t.Note)
	}
	return shown
}

func expiry(at time.Time) string {
	if at.IsZero() {
		return "never"
	}
	return at.UTC().Format(time.RFC3339)
}
