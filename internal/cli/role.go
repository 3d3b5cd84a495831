package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/api"
)

func newRoleCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "role",
		Short: "Manage roles, which are named sets of grants",
		Long: `A role is NAME, for the cluster's own users, or TENANT/NAME. admin, operator, writer,
reader, viewer and auditor are built in. Give one with 'millrace user alter --add-role'.

A grant is written 'ACTIONS KIND [NAME]'.
` + grantHelp,
		SuggestFor: []string{"roles"},
	}
	cmd.AddCommand(newRoleCreateCommand(app), newRoleListCommand(app), newRoleDescribeCommand(app), newRoleAlterCommand(app), newRoleDeleteCommand(app))
	return cmd
}

// grantFlags are grants as they were typed.
type grantFlags struct{ allow, deny []string }

func (f *grantFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.allow, "allow", nil, "a `GRANT`, such as 'read,write topic orders*'; may be repeated")
	cmd.Flags().StringArrayVar(&f.deny, "deny", nil, "a `GRANT` to deny, whatever else allows it; may be repeated")
}

func (f *grantFlags) parse() (grants []api.Grant, err error) {
	for i, text := range slices.Concat(f.allow, f.deny) {
		actions, rest, _ := strings.Cut(strings.TrimSpace(text), " ")
		kind, name, _ := strings.Cut(strings.TrimSpace(rest), " ")
		if kind == "" {
			return nil, usagef("a grant is 'ACTIONS KIND [NAME]', such as 'read topic orders', not %q", text)
		}
		grants = append(grants, grantsOf(i >= len(f.allow), actions, kind, strings.TrimSpace(name))...)
	}
	return grants, nil
}

func newRoleCreateCommand(app *app) *cobra.Command {
	var flags grantFlags
	cmd := &cobra.Command{
		Use: "create NAME", Short: "Create a role", SuggestFor: []string{"add", "new"},
		Example: "  millrace role create acme/billing --allow 'read,write topic invoices*' --allow 'read group billing'",
		Args:    arguments("NAME"),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			grants, err := flags.parse()
			if err != nil {
				return err
			}
			return app.printRole(client.CreateRole(ctx, api.Role{Name: args[0], Grants: grants}))
		}),
	}
	flags.add(cmd)
	return cmd
}

func newRoleListCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use: "list [PREFIX]", Short: "List roles", SuggestFor: []string{"ls"}, Example: "  millrace role list",
		Args: arguments("[PREFIX]"),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			roles, err := allPages(func(after string) ([]api.Role, string, error) {
				page, err := client.Roles(ctx, strings.Join(args, ""), after)
				return page.Roles, page.Next, err
			})
			if err != nil {
				return err
			}
			if app.wantsJSON() {
				return printJSONRows(app, roles)
			}
			shown := newTable("NAME", "BUILT IN", "GRANTS")
			for _, role := range roles {
				shown.add(role.Name, wordIf(role.BuiltIn, "yes"), len(role.Grants))
			}
			return app.printTables(shown)
		}),
	}
}

func newRoleDescribeCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use: "describe NAME", Short: "Show a role's grants", Example: "  millrace role describe reader",
		Args: arguments("NAME"), ValidArgsFunction: app.completeFirst(roleNames),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			return app.printRole(client.Role(ctx, args[0]))
		}),
	}
}

func newRoleAlterCommand(app *app) *cobra.Command {
	var added, removed grantFlags
	cmd := &cobra.Command{
		Use: "alter NAME", Short: "Add grants to a role, or remove them",
		Example: "  millrace role alter acme/billing --allow 'read topic refunds' --remove-allow 'write topic invoices*'",
		Args:    arguments("NAME"), ValidArgsFunction: app.completeFirst(roleNames),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			more, err := added.parse()
			if err != nil {
				return err
			}
			fewer, err := removed.parse()
			if err != nil {
				return err
			}
			role, err := client.Role(ctx, args[0])
			if err != nil {
				return err
			}
			for _, grant := range fewer {
				if !slices.Contains(role.Grants, grant) {
					return fmt.Errorf("the role %s has no grant to %s", role.Name, grantText(grant))
				}
			}
			kept := slices.DeleteFunc(role.Grants, func(g api.Grant) bool { return slices.Contains(fewer, g) })
			return app.printRole(client.ReplaceRole(ctx, args[0], api.RoleChange{Grants: append(kept, more...)}))
		}),
	}
	added.add(cmd)
	cmd.Flags().StringArrayVar(&removed.allow, "remove-allow", nil, "remove a `GRANT` that allows; may be repeated")
	cmd.Flags().StringArrayVar(&removed.deny, "remove-deny", nil, "remove a `GRANT` that denies; may be repeated")
	cmd.MarkFlagsOneRequired("allow", "deny", "remove-allow", "remove-deny")
	return cmd
}

func newRoleDeleteCommand(app *app) *cobra.Command {
	var consent consent
	cmd := &cobra.Command{
		Use: "delete NAME", Short: "Delete a role that no user holds and no ACL names", SuggestFor: []string{"rm", "remove"},
		Example: "  millrace role delete acme/billing",
		Args:    arguments("NAME"), ValidArgsFunction: app.completeFirst(roleNames),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			role, err := client.DeleteRole(ctx, args[0], true)
			if err != nil {
				return err
			}
			proceed, err := app.confirm(ctx, consent, fmt.Sprintf("delete the role %s, with %s", role.Name, counted(len(role.Grants), "grant")))
			if proceed {
				role, err = client.DeleteRole(ctx, args[0], false)
			}
			if err != nil || !app.wantsJSON() {
				return err
			}
			return app.printJSON(role)
		}),
	}
	consent.addFlags(cmd)
	return cmd
}

func (a *app) printRole(role api.Role, err error) error {
	if err != nil {
		return err
	}
	if a.wantsJSON() {
		return a.printJSON(role)
	}
	shown := newTable("ROLE", "GRANT")
	for _, grant := range role.Grants {
		shown.add(role.Name, grantText(grant))
	}
	if len(role.Grants) == 0 {
		shown.add(role.Name, "")
	}
	return a.printTables(shown)
}

func roleNames(ctx context.Context, client *api.Client, prefix string) (names []string) {
	page, _ := client.Roles(ctx, prefix, "")
	for _, role := range page.Roles {
		names = append(names, role.Name)
	}
	return names
}
