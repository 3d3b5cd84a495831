package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/api"
)

const grantHelp = `Actions, with commas between them: read, write, create, delete, alter, describe,
describe-configs, alter-configs, or all. The kinds topic, group and transaction take
a name, which is * for all, or ends in * for a prefix. The kinds namespace, tenant,
cluster and audit take none.`

// wholeCluster is how the empty scope is typed and shown.
const wholeCluster = "*"

func newACLCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:        "acl",
		Short:      "Allow and deny actions, and explain who may do what",
		Long:       "Nothing is allowed unless an ACL or a role allows it, and one denial outweighs them all.\n\n" + grantHelp,
		SuggestFor: []string{"acls", "grant"},
	}
	cmd.AddCommand(newACLCreateCommand(app), newACLListCommand(app), newACLDeleteCommand(app), newACLExplainCommand(app))
	return cmd
}

func grantsOf(deny bool, actions, kind, name string) (grants []api.Grant) {
	grant := api.Grant{Deny: deny, Kind: kind, Name: name}
	if name != "*" {
		grant.Name, grant.Prefix = strings.CutSuffix(name, "*")
	}
	for grant.Action = range strings.SplitSeq(actions, ",") {
		grants = append(grants, grant)
	}
	return grants
}

func grantText(g api.Grant) string {
	return strings.TrimSpace(fmt.Sprintf("%s %s %s %s%s", cmp.Or(wordIf(g.Deny, "deny"), "allow"), g.Action, g.Kind, g.Name, wordIf(g.Prefix, "*")))
}

// subjectOf takes a bare name for a user's.
func subjectOf(text string) string {
	for _, kind := range []string{"User:", "Role:"} {
		if len(text) >= len(kind) && strings.EqualFold(text[:len(kind)], kind) {
			return kind + text[len(kind):]
		}
	}
	return "User:" + text
}

func addKindFlag(cmd *cobra.Command) *choice {
	kind := newChoice("topic", "group", "transaction", "namespace", "tenant", "cluster", "audit")
	cmd.Flags().Var(&kind, "kind", "what the action is done to")
	completeFlag(cmd, "kind", kind.complete)
	return &kind
}

// scopeFor returns the narrowest scope around a namespace in which a kind has rights.
func scopeFor(kind, namespace string) string {
	switch tenant, _, _ := strings.Cut(namespace, "/"); kind {
	case "cluster", "audit":
		return ""
	case "tenant":
		return tenant
	}
	return namespace
}

func newACLCreateCommand(app *app) *cobra.Command {
	var deny bool
	var scope, host string
	cmd := &cobra.Command{
		Use: "create USER ACTIONS [NAME]", Short: "Allow or deny actions", SuggestFor: []string{"add", "new"},
		Long: "Allow or deny actions to a user, to * for every user, or to role:NAME for its holders.\n\n" + grantHelp,
		Example: `  millrace acl create acme/ann read,write 'orders*' -N acme/prod
  millrace acl create acme/ann read billing --kind group -N acme/prod
  millrace acl create role:reader read salaries --deny --scope acme`,
		Args: arguments("USER", "ACTIONS", "[NAME]"), ValidArgsFunction: app.completeFirst(userNames),
	}
	kind := addKindFlag(cmd)
	cmd.Flags().BoolVar(&deny, "deny", false, "deny the actions, whatever else allows them")
	cmd.Flags().StringVar(&scope, "scope", "", "a tenant, a namespace, or * for the whole cluster (default: the current namespace)")
	cmd.Flags().StringVar(&host, "host", "", "apply only to clients from this `ADDRESS` or network")
	cmd.RunE = app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
		if scope = cmp.Or(scope, scopeFor(kind.value, client.Namespace())); scope == wholeCluster {
			scope = ""
		}
		var created []api.ACL
		for _, grant := range grantsOf(deny, args[1], kind.value, strings.Join(args[2:], "")) {
			acl, err := client.CreateACL(ctx, api.ACL{Scope: scope, Subject: subjectOf(args[0]), Host: host, Grant: grant})
			if err != nil {
				if len(created) > 0 {
					app.notef("Only these were created:")
					_ = app.printACLs(created) // the refusal matters more
				}
				return err
			}
			created = append(created, acl)
		}
		return app.printACLs(created)
	})
	return cmd
}

func newACLListCommand(app *app) *cobra.Command {
	var scope string
	cmd := &cobra.Command{
		Use: "list [USER]", Short: "List ACLs, or those that name a user or role:NAME", SuggestFor: []string{"ls"},
		Example: "  millrace acl list\n  millrace acl list acme/ann --scope acme/prod",
		Args:    arguments("[USER]"), ValidArgsFunction: app.completeFirst(userNames),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			within := strings.TrimPrefix(cmp.Or(scope, app.flagged.Namespace), wholeCluster)
			acls, err := allPages(func(after string) ([]api.ACL, string, error) {
				page, err := client.ACLs(ctx, within, after)
				return page.ACLs, page.Next, err
			})
			if err != nil {
				return err
			}
			acls = slices.DeleteFunc(acls, func(a api.ACL) bool { return len(args) > 0 && !isAbout(a, subjectOf(args[0])) })
			slices.SortFunc(acls, func(a, b api.ACL) int {
				return cmp.Or(cmp.Compare(a.Scope, b.Scope), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Action, b.Action))
			})
			return app.printACLs(acls)
		}),
	}
	cmd.Flags().StringVar(&scope, "scope", "", "list only those within this tenant or namespace")
	return cmd
}

// isAbout reports whether an ACL has a subject, which may leave its tenant out.
func isAbout(acl api.ACL, subject string) bool {
	tenant, _, _ := strings.Cut(acl.Scope, "/")
	return acl.Subject == subject || acl.Subject == strings.Replace(subject, ":", ":"+tenant+"/", 1)
}

func newACLDeleteCommand(app *app) *cobra.Command {
	var consent consent
	cmd := &cobra.Command{
		Use: "delete ID", Short: "Delete an ACL, by the id that 'acl list' shows", SuggestFor: []string{"rm", "remove"},
		Example: "  millrace acl delete 5f0c1b6e9a7d4c21b3e8f6a0d2c49b17 --yes",
		Args:    arguments("ID"),
		RunE: app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
			acl, err := client.DeleteACL(ctx, args[0], true)
			if err != nil {
				return err
			}
			proceed, err := app.confirm(ctx, consent, fmt.Sprintf("delete '%s' for %s in %s", grantText(acl.Grant), acl.Subject, cmp.Or(acl.Scope, "the whole cluster")))
			if proceed {
				acl, err = client.DeleteACL(ctx, args[0], false)
			}
			if err != nil || !app.wantsJSON() {
				return err
			}
			return app.printJSON(acl)
		}),
	}
	consent.addFlags(cmd)
	return cmd
}

func newACLExplainCommand(app *app) *cobra.Command {
	var question api.Question
	cmd := &cobra.Command{
		Use: "explain USER ACTION [NAME]", Short: "Say whether a user may do something, and which grants decide it",
		Long: "Say whether a user may do something, and which grants decide it. NAME is in the\nuser's home namespace, unless -N gives another.",
		Example: `  millrace acl explain acme/ann read orders
  millrace acl explain acme/ann read billing --kind group -N acme/prod
  millrace acl explain ops alter --kind cluster`,
		Args: arguments("USER", "ACTION", "[NAME]"), ValidArgsFunction: app.completeFirst(userNames),
	}
	kind := addKindFlag(cmd)
	cmd.Flags().StringVar(&question.Host, "host", "", "the client's IP `ADDRESS`, for ACLs that name a host")
	cmd.Flags().StringSliceVar(&question.Roles, "role", nil, "for a user from an identity provider, a `ROLE` that it gives; may be repeated")
	cmd.RunE = app.withClient(func(ctx context.Context, client *api.Client, args []string) error {
		question.Action, question.Kind, question.Name = args[1], kind.value, strings.Join(args[2:], "")
		question.Scope = scopeFor(kind.value, app.flagged.Namespace)
		e, err := client.Explain(ctx, args[0], question)
		if err != nil {
			return err
		}
		if app.wantsJSON() {
			return app.printJSON(e)
		}
		return app.printTables(explanationTables(e)...)
	})
	return cmd
}

func explanationTables(e api.Explanation) []*table {
	verdict, reasons := newTable(), newTable("GRANT", "SCOPE", "FROM")
	what := strings.TrimSpace(e.Kind+" "+e.Name) + wordIf(e.Scope != "", " in "+e.Scope)
	verdict.add(fmt.Sprintf("%s may %s%s %s: %s.", e.User, wordIf(!e.Allowed, "not "), e.Action, what, e.Why))
	if len(e.Reasons) == 0 {
		return []*table{verdict}
	}
	for _, r := range e.Reasons {
		reasons.add(grantText(r.Grant), cmp.Or(r.Scope, wholeCluster), cmp.Or(wordIf(r.Role != "", "role "+r.Role), "ACL "+r.ID+" for "+r.Subject))
	}
	return []*table{verdict, reasons}
}

func (a *app) printACLs(acls []api.ACL) error {
	if a.wantsJSON() {
		return printJSONRows(a, acls)
	}
	shown := newTable("ID", "SCOPE", "SUBJECT", "HOST", "GRANT")
	for _, acl := range acls {
		shown.add(acl.ID, cmp.Or(acl.Scope, wholeCluster), acl.Subject, acl.Host, grantText(acl.Grant))
	}
	return a.printTables(shown)
}
