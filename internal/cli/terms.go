package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/api"
)

// termsFlags say how a queue or a subscription delivers.
type termsFlags struct {
	cmd        *cobra.Command
	terms      api.Terms
	webhook    api.Webhook
	secretFile string
	// These can be given only at creation.
	kind  choice
	where condition
}

func durationOf(d *api.Duration) *time.Duration { return (*time.Duration)(d) }

// addAlterable adds the flags of the terms that can be changed later.
func (f *termsFlags) addAlterable(cmd *cobra.Command) {
	f.cmd = cmd
	flags, t := cmd.Flags(), &f.terms
	flags.SortFlags = false
	flags.DurationVar(durationOf(&t.Lease), "lease", 0, "how long a consumer has to settle a message (default 30s)")
	flags.IntVar(&t.MaxDeliveries, "max-deliveries", 0, "make a dead letter of a message after `N` tries, or never with -1 (default 10)")
	flags.DurationVar(durationOf(&t.Backoff), "backoff", 0, "the wait after a first release, which doubles with each delivery")
	flags.DurationVar(durationOf(&t.MaxBackoff), "max-backoff", 0, "the longest such wait (default 10m)")
	flags.StringVar(&t.DeadLetter, "dead-letter", "", "the `TOPIC` for dead letters (default: one of its own)")
	flags.BoolVar(&t.DropDead, "drop-dead", false, "drop dead letters")
	flags.BoolVar(&t.KeepExpired, "keep-expired", false, "make dead letters of expired messages")
	flags.BoolVar(&t.AtMostOnce, "at-most-once", false, "acknowledge each message before delivering it")
	flags.IntVar(&t.PerKey, "per-key", 0, "let a key-shared consumer hold `N` messages of one key (default 1)")
	flags.StringVar(&f.webhook.URL, "webhook", "", "push each message to this `URL`")
	flags.StringVar(&f.secretFile, "webhook-secret-file", "", "sign the pushes with the secret in this `FILE`")
	flags.DurationVar(durationOf(&f.webhook.Timeout), "webhook-timeout", 0, "how long a push may take")
	flags.IntVar(&f.webhook.Concurrency, "webhook-concurrency", 0, "make up to `N` pushes at once")
}

func (f *termsFlags) add(cmd *cobra.Command) {
	f.kind = newChoice("shared", "key-shared", "exclusive", "failover")
	cmd.Flags().Var(&f.kind, "type", "how consumers divide the messages")
	completeFlag(cmd, "type", f.kind.complete)
	f.addAlterable(cmd)
}

// resolve returns the terms of something new.
func (f *termsFlags) resolve() (api.Terms, error) {
	t, hook := f.terms, f.webhook
	t.Type, t.Selector = f.kind.value, f.where.text
	if min(t.Lease, t.Backoff, t.MaxBackoff, hook.Timeout) < 0 {
		return t, usagef("a duration cannot be negative")
	}
	if hook.URL == "" && (hook != api.Webhook{} || f.secretFile != "") {
		return t, usagef("the other flags of a webhook need --webhook URL")
	}
	if f.secretFile != "" {
		secret, err := os.ReadFile(f.secretFile)
		if err != nil {
			return t, err
		}
		if hook.Secret = strings.TrimSpace(string(secret)); hook.Secret == "" {
			return t, fmt.Errorf("%s holds no secret", f.secretFile)
		}
	}
	if f.cmd.Flags().Changed("webhook") {
		t.Webhook = &hook
	}
	return t, nil
}

// change returns the terms that were given.
func (f *termsFlags) change() (api.TermsChange, error) {
	t, err := f.resolve()
	cmd := f.cmd
	change := api.TermsChange{
		Lease: ifGiven(cmd, "lease", t.Lease), MaxDeliveries: ifGiven(cmd, "max-deliveries", t.MaxDeliveries),
		Backoff: ifGiven(cmd, "backoff", t.Backoff), MaxBackoff: ifGiven(cmd, "max-backoff", t.MaxBackoff),
		DeadLetter: ifGiven(cmd, "dead-letter", t.DeadLetter), DropDead: ifGiven(cmd, "drop-dead", t.DropDead),
		KeepExpired: ifGiven(cmd, "keep-expired", t.KeepExpired), AtMostOnce: ifGiven(cmd, "at-most-once", t.AtMostOnce),
		PerKey: ifGiven(cmd, "per-key", t.PerKey), Webhook: t.Webhook,
	}
	if err == nil && change == (api.TermsChange{}) {
		err = usagef("nothing to change: give a flag such as --lease")
	}
	return change, err
}

// termsTable leaves out what is off.
func termsTable(t api.Terms, pattern, deadLetters string) *table {
	rows := newTable("TERM", "VALUE")
	add := func(on bool, name string, value any) {
		if on {
			rows.add(name, value)
		}
	}
	add(pattern != "", "pattern", pattern)
	add(t.Selector != "", "where", t.Selector)
	rows.add("lease", t.Lease)
	rows.add("max-deliveries", t.MaxDeliveries)
	add(t.Backoff > 0, "backoff", fmt.Sprint(t.Backoff, " to ", t.MaxBackoff))
	add(t.DropDead, "drop-dead", true)
	add(!t.DropDead, "dead-letter", cmp.Or(deadLetters, t.DeadLetter))
	add(t.KeepExpired, "keep-expired", true)
	add(t.AtMostOnce, "at-most-once", true)
	add(t.Type == "key-shared", "per-key", t.PerKey)
	if t.Webhook != nil {
		rows.add("webhook", t.Webhook.URL)
	}
	return rows
}
