package doctor

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/millrace-io/millrace/internal/api"
)

// Command returns the line that has a POSIX shell run millrace with exactly these
// arguments. It holds only printable characters.
func Command(args []string) string {
	line := []string{"millrace"}
	for _, arg := range args {
		line = append(line, quote(arg))
	}
	return strings.Join(line, " ")
}

func quote(arg string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:=,+@"
	unprintable := func(r rune) bool { return !unicode.IsPrint(r) || r == utf8.RuneError }
	switch {
	case arg != "" && arg[0] != '=' && strings.Trim(arg, plain) == "": // zsh expands a leading =
		return arg
	case !strings.ContainsFunc(arg, unprintable):
		return "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
	}
	// A shell that lacks $'...' takes this for a wrong name, and still for one word.
	var escaped strings.Builder
	for _, b := range []byte(arg) {
		if strings.IndexByte(plain, b) >= 0 {
			escaped.WriteByte(b)
		} else {
			fmt.Fprintf(&escaped, `\%03o`, b)
		}
	}
	return "$'" + escaped.String() + "'"
}

// WithFlags adds flags to a step's command.
func WithFlags(s api.Step, flags ...string) api.Step {
	if s.Args == nil {
		return s
	}
	end := slices.Index(s.Args, "--")
	if end < 0 {
		end = len(s.Args)
	}
	s.Args = slices.Concat(s.Args[:end], flags, s.Args[end:])
	s.Command = Command(s.Args)
	return s
}

// Flag returns a flag and its value, joined if the value could pass for a flag.
func Flag(name string, value any) []string {
	text := fmt.Sprint(value)
	if strings.HasPrefix(text, "-") {
		return []string{name + "=" + text}
	}
	return []string{name, text}
}

// advise returns a step that is not a command.
func advise(format string, args ...any) api.Step {
	return api.Step{Advice: fmt.Sprintf(format, args...)}
}

// run returns the step `millrace VERBS NAME FLAGS`. verbs are our own words, and name,
// which may be empty, is a user's.
func run(advice, verbs, name string, flags ...[]string) api.Step {
	args := strings.Fields(verbs)
	switch {
	case strings.Contains(name, "\x00"): // A shell would cut it short, and so name something else.
		return advise("%s No command line can hold this name, so use the HTTP API.", advice)
	case strings.HasPrefix(name, "-"):
		args = append(args, "--", name)
	case name != "":
		args = append(args, name)
	}
	return WithFlags(api.Step{Advice: advice, Args: args}, slices.Concat(flags...)...)
}

// run always names the namespace, since whoever types it may have another.
func (n *namespace) run(advice, verbs, name string, flags ...[]string) api.Step {
	return run(advice, verbs, name, append(flags, Flag("-N", n.caller.Namespace()))...)
}

func destructive(s api.Step) api.Step {
	s.Destructive = true
	return s
}

// shown quotes a user's text, so that it cannot pass for our words, and cuts it short.
func shown[Text string | []byte](text Text) string {
	const most = 100
	if utf8.RuneCountInString(string(text)) > most {
		return fmt.Sprintf("%.*q...", most, text)
	}
	return fmt.Sprintf("%q", text)
}

// lasting gives a duration in its two largest units.
func lasting(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Hour:
		return d.Round(time.Second).String()
	case d < 2*day:
		return strings.Replace(fmt.Sprintf("%dh%dm", d/time.Hour, d%time.Hour/time.Minute), "h0m", "h", 1)
	}
	return strings.Replace(fmt.Sprintf("%dd%dh", d/day, d%day/time.Hour), "d0h", "d", 1)
}

// seconds converts, and stops at a century so as not to overflow.
func seconds(s float64) time.Duration {
	return time.Duration(min(s, 100*365*24*3600) * float64(time.Second))
}
