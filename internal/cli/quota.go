package cli

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/api"
)

// quotaFlag is how the command line names and writes one resource.
type quotaFlag struct {
	name, resource, usage string
	bytes, rate           bool
}

var quotaFlags = []quotaFlag{
	{"bytes-in", "bytesIn", "`SIZE` published each second", true, true},
	{"messages-in", "messagesIn", "`N` messages published each second", false, true},
	{"bytes-out", "bytesOut", "`SIZE` delivered each second", true, true},
	{"messages-out", "messagesOut", "`N` messages delivered each second", false, true},
	{"storage", "storage", "`SIZE` stored, counting one replica; not for a user", true, false},
	{"topics", "topics", "`N` topics and queues; not for a user", false, false},
	{"partitions", "partitions", "`N` partitions in all; not for a user", false, false},
	{"connections", "connections", "`N` Kafka connections and HTTP streams", false, false},
}

var quotaScopes = []string{"tenant", "namespace", "user"}

func newQuotaCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{Use: "quota", Short: "Limit what tenants, namespaces and users use", SuggestFor: []string{"quotas", "limit", "throttle"}}
	cmd.AddCommand(newQuotaCreateCommand(app), newQuotaListCommand(app), newQuotaDescribeCommand(app), newQuotaDeleteCommand(app))
	return cmd
}

// withSubject is withClient for a command whose arguments say whose quota it is.
func (a *app) withSubject(cmd *cobra.Command, run func(ctx context.Context, client *api.Client, scope, name string) error) *cobra.Command {
	cmd.Use += " tenant|namespace|user NAME"
	cmd.Args = arguments("SCOPE", "NAME")
	cmd.ValidArgsFunction = func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return quotaScopes, cobra.ShellCompDirectiveNoFileComp
	}
	cmd.RunE = a.withClient(func(ctx context.Context, client *api.Client, args []string) error {
		if !slices.Contains(quotaScopes, args[0]) {
			return usagef("a quota is for a tenant, a namespace or a user, not a %q", args[0])
		}
		return run(ctx, client, args[0], args[1])
	})
	return cmd
}

func newQuotaCreateCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "create",
		Aliases: []string{"alter", "set"},
		Short:   "Set limits, and leave the others as they are",
		Long: `Set limits, and leave the others as they are. The value "none" removes one.

A limit is for the whole cluster. A size may end in KB, MB, GB or TB, or in KiB,
MiB, GiB or TiB. The user '*', or 'TENANT/*', gives its limits to each user there
that lacks its own.`,
		Example: `  millrace quota create tenant acme --bytes-in 50MiB --storage 2TiB --topics 1000
  millrace quota create namespace acme/dev --messages-in 500
  millrace quota create user 'acme/*' --connections 100 --bytes-out none`,
	}
	values := make([]string, len(quotaFlags))
	for i, f := range quotaFlags {
		cmd.Flags().StringVar(&values[i], f.name, "", f.usage)
	}
	return app.withSubject(cmd, func(ctx context.Context, client *api.Client, scope, name string) (err error) {
		change := api.QuotaChange{Set: map[string]int64{}}
		for i, f := range quotaFlags {
			switch {
			case !cmd.Flags().Changed(f.name):
			case values[i] == "none":
				change.Unset = append(change.Unset, f.resource)
			default:
				if change.Set[f.resource], err = f.parse(values[i]); err != nil {
					return err
				}
			}
		}
		if len(change.Set)+len(change.Unset) == 0 {
			return usagef("give at least one limit, such as --bytes-in 10MiB")
		}
		quota, err := client.ChangeQuota(ctx, scope, name, change)
		if err != nil {
			return err
		}
		return app.printQuota(quota)
	})
}

var sizeUnits = map[string]float64{
	"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
}

func (f quotaFlag) parse(text string) (int64, error) {
	if !f.bytes {
		n, err := strconv.ParseUint(text, 10, 63)
		if err != nil {
			return 0, usagef("--%s takes a whole number or none, not %q", f.name, text)
		}
		return int64(n), nil
	}
	unit := strings.TrimLeft(text, "0123456789.")
	n, err := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64)
	scale, known := sizeUnits[strings.ToLower(strings.TrimSpace(unit))]
	if err != nil || !known || n*scale >= math.MaxInt64 {
		return 0, usagef("--%s takes a size, such as 10MiB or 2GB, or none, not %q", f.name, text)
	}
	return int64(math.Round(n * scale)), nil
}

func (f quotaFlag) format(n int64) string {
	text := fmt.Sprint(n)
	if f.bytes {
		text = byteSize(n)
	}
	if f.rate {
		text += "/s"
	}
	return text
}

func newQuotaListCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:        "list",
		Short:      "List the limits, with how much of each is used",
		SuggestFor: []string{"ls"},
		Example:    "  millrace quota list",
		RunE: app.withClient(func(ctx context.Context, client *api.Client, _ []string) error {
			var quotas []api.Quota
			for after := ""; ; {
				page, err := client.Quotas(ctx, "", after)
				if err != nil {
					return err
				}
				if quotas, after = append(quotas, page.Quotas...), page.Next; after == "" {
					break
				}
			}
			if app.wantsJSON() {
				return printJSONRows(app, quotas)
			}
			for i, q := range quotas {
				quotas[i].Resources = limitedOf(q)
			}
			return app.printTables(quotaTable(quotas...))
		}),
	}
}

func limitedOf(q api.Quota) []api.QuotaUse {
	return slices.DeleteFunc(slices.Clone(q.Resources), func(u api.QuotaUse) bool { return u.Limit == nil })
}

func newQuotaDescribeCommand(app *app) *cobra.Command {
	return app.withSubject(&cobra.Command{
		Use:        "describe",
		Short:      "Show one quota, with the use of every resource",
		SuggestFor: []string{"show", "get"},
		Example:    "  millrace quota describe tenant acme",
	}, func(ctx context.Context, client *api.Client, scope, name string) error {
		quota, err := client.Quota(ctx, scope, name)
		if err != nil {
			return err
		}
		return app.printQuota(quota)
	})
}

func newQuotaDeleteCommand(app *app) *cobra.Command {
	var consent consent
	cmd := &cobra.Command{
		Use:        "delete",
		Short:      "Remove every limit of a tenant, a namespace or a user",
		SuggestFor: []string{"rm", "remove"},
		Example:    "  millrace quota delete namespace acme/dev --yes",
	}
	consent.addFlags(cmd)
	return app.withSubject(cmd, func(ctx context.Context, client *api.Client, scope, name string) error {
		quota, err := client.Quota(ctx, scope, name)
		if err != nil {
			return err
		}
		proceed, err := app.confirm(ctx, consent, fmt.Sprintf("remove the quota of %s %s, which has %s", scope, name, counted(len(limitedOf(quota)), "limit")))
		if proceed {
			quota, err = client.DeleteQuota(ctx, scope, name)
		}
		if err != nil {
			return err
		}
		return app.printQuota(quota)
	})
}

func (a *app) printQuota(quota api.Quota) error {
	if a.wantsJSON() {
		return a.printJSON(quota)
	}
	return a.printTables(quotaTable(quota))
}

func quotaTable(quotas ...api.Quota) *table {
	t := newTable("SCOPE", "NAME", "RESOURCE", "LIMIT", "USED", "%")
	for _, q := range quotas {
		for _, u := range q.Resources {
			f := quotaFlag{name: u.Resource}
			if i := slices.IndexFunc(quotaFlags, func(f quotaFlag) bool { return f.resource == u.Resource }); i >= 0 {
				f = quotaFlags[i]
			}
			limit, used, percent := "", f.format(u.Used), ""
			if u.Limit != nil {
				limit = f.format(*u.Limit)
			}
			if strings.HasSuffix(q.Name, "*") {
				used = "" // Each user is counted apart.
			} else if u.Limit != nil && *u.Limit > 0 {
				percent = fmt.Sprintf("%.0f", 100*float64(u.Used)/float64(*u.Limit))
			}
			t.add(q.Scope, q.Name, f.name, limit, used, percent)
		}
	}
	return t
}
