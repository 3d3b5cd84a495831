package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/doctor"
)

func newDoctorCommand(app *app) *cobra.Command {
	var checkup api.Checkup
	cmd := &cobra.Command{
		Use:   "doctor [PREFIX]",
		Short: "Find what is wrong, and say why and what to type next",
		Long: `Find what is wrong, and say why and what to type next.

It looks for consumers that are behind, poison messages, transactions that do not
end, messages about to expire unread, filling disks, dead nodes, and advertised
addresses that cannot be reached from this machine. It changes nothing.

It covers every namespace that you may see, unless -N names one. PREFIX leaves out
the topics, queues, groups and transactions whose names begin otherwise. The exit
status is 1 if it finds anything.`,
		SuggestFor: []string{"diagnose", "check", "troubleshoot"},
		Example: `  millrace doctor
  millrace doctor billing -N acme/prod --behind 10m -o json`,
		Args: arguments("[PREFIX]"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := doctor.Check(checkup); err != nil {
				return usagef("--%w", err)
			}
			if checkup.Namespace = app.flagged.Namespace; len(args) > 0 {
				checkup.Prefix = args[0]
			}
			d, err := app.diagnose(cmd.Context(), checkup)
			if err == nil {
				err = app.printDiagnosis(d)
			}
			if err == nil && len(d.Findings) > 0 {
				err = fmt.Errorf("found %s", counted(len(d.Findings), "problem"))
			}
			return err
		},
	}
	cmd.Flags().DurationVar(&checkup.Behind, "behind", api.DefaultBehind, "how long a message may wait, or a transaction stay open")
	cmd.Flags().DurationVar(&checkup.Watch, "watch", api.DefaultWatch, "how long a consumer that is behind is given to show progress")
	return cmd
}

func (a *app) diagnose(ctx context.Context, checkup api.Checkup) (d api.Diagnosis, err error) {
	p, err := a.profile()
	if err != nil {
		return d, err
	}
	client, err := a.clientOf(ctx, &p)
	if err != nil {
		return d, err
	}
	if d, err = client.Doctor(ctx, checkup); err == nil {
		doctor.Dial(ctx, &d, client.Host())
		err = context.Cause(ctx)
	} else if instead, ok := doctor.Unanswered(p.Server, err); ok {
		d, err = instead, nil
	}
	// Each command must reach the same server, as the same user.
	flags := a.connectionFlags()
	for _, problem := range d.Findings {
		for i, step := range problem.Next {
			problem.Next[i] = doctor.WithFlags(step, flags...)
		}
	}
	return d, err
}

// connectionFlags returns those that were given, less the namespace. None is a secret.
func (a *app) connectionFlags() (flags []string) {
	p := a.flagged
	for _, flag := range [][2]string{
		{"--context", a.contextName}, {"--server", p.Server}, {"--user", p.User}, {"--password-file", p.PasswordFile},
		{"--token-file", p.TokenFile}, {"--ca-file", p.CAFile}, {"--cert-file", p.CertFile}, {"--cert-key-file", p.CertKeyFile},
	} {
		if flag[1] != "" {
			flags = append(flags, doctor.Flag(flag[0], flag[1])...)
		}
	}
	return flags
}

func (a *app) printDiagnosis(d api.Diagnosis) error {
	if a.wantsJSON() {
		return a.printJSON(d)
	}
	var text strings.Builder
	line := func(label, content string) { fmt.Fprintf(&text, "  %-10s%s\n", label, printable(content)) }
	labelled := func(label string, i int) string {
		if i > 0 {
			return ""
		}
		return label
	}
	for _, p := range d.Findings {
		fmt.Fprintf(&text, "%s: %s\n", printable(strings.ToUpper(string(p.Severity))), printable(p.Summary))
		if p.Namespace != "" && d.Examined.Namespaces > 1 {
			line("In", p.Namespace)
		}
		line("Cause", p.Cause)
		for i, evidence := range p.Evidence {
			line(labelled("Evidence", i), evidence)
		}
		for i, step := range p.Next {
			if line(labelled("Next", i), step.Advice); step.Command != "" {
				line("", "  "+step.Command)
			}
		}
		text.WriteString("\n")
	}
	if len(d.Findings) == 0 {
		text.WriteString("Nothing is wrong in what was examined.\n")
	}
	if e := d.Examined; e != (api.Examined{}) {
		fmt.Fprintf(&text, "Examined %s and %s, with %s, %s, %s and %s.\n", counted(e.Nodes, "node"), counted(e.Namespaces, "namespace"),
			counted(e.Topics, "topic"), counted(e.Groups, "group"), counted(e.Subscriptions, "subscription"), counted(e.Transactions, "open transaction"))
	}
	for _, gap := range d.NotExamined {
		fmt.Fprintf(&text, "Not examined: %s\n", printable(gap))
	}
	_, err := fmt.Fprint(a.stdout, text.String())
	return err
}
