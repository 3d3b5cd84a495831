package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/words"
)

// reader is a Kafka group or a subscription, in one topic.
type reader struct {
	*namespace
	name    string
	isGroup bool
	// title names it at the start of a sentence.
	title string
	topic *catalog.Topic
	// late has the partitions in which it is behind, the worst first.
	late []waiting
}

// waiting is the first message that a reader has left in a partition.
type waiting struct {
	index  int32
	offset int64
	waited time.Duration
	bounds partition.Bounds
}

// progress is how a reader stood at one moment. The sums cover all its partitions.
type progress struct {
	at        time.Time
	end, left int64
}

func (r *reader) noteLate(w waiting) {
	if w.waited >= r.Behind {
		at, _ := slices.BinarySearchFunc(r.late, w, func(a, b waiting) int { return cmp.Compare(b.waited, a.waited) })
		r.late = slices.Insert(r.late, at, w)
	}
}

func (r *reader) problem(kind api.ProblemKind) api.Problem {
	p := api.Problem{Kind: kind, Severity: api.Warning, Namespace: r.caller.Namespace(), Topic: r.topic.ShortName()}
	if r.isGroup {
		p.Group = r.name
	} else {
		p.Subscription = r.name
	}
	return p
}

// command names the reader so that no namesake can be meant.
func (r *reader) command(advice, verbs string, flags ...[]string) api.Step {
	which := Flag("--topic", r.topic.ShortName())
	if r.isGroup {
		which = []string{"--group"}
	}
	return r.run(advice, verbs, r.name, append([][]string{which}, flags...)...)
}

// lag returns a finding that lacks only its further evidence and its steps.
func (r *reader) lag(now progress, blocker api.Blocker, cause string) api.Problem {
	p, worst := r.problem(api.KindLag), r.late[0]
	p.Blocker, p.Cause = blocker, cause
	p.Summary = fmt.Sprintf("%s is %s behind, with %s waiting.", r.title, lasting(worst.waited), words.Count(now.left, "message"))
	p.Evidence = []string{fmt.Sprintf("The oldest is at offset %d of partition %d.", worst.offset, worst.index)}
	return p
}

// held is the finding for a reader that waits for a transaction.
func (r *reader) held(now progress, w waiting) api.Problem {
	p := r.lag(now, api.BlockerTransaction, fmt.Sprintf("A transaction that has not ended holds it at offset %d of partition %d.", w.offset, w.index))
	t := r.holder(p.Topic, w.index)
	// One that began well after the message was stored cannot be what holds it.
	if t == nil || r.isGroup && time.Since(t.Started) < w.waited/2 {
		p.Next = []api.Step{
			r.run("Find the transaction.", "txn list", "", Flag("--topic", p.Topic)),
			r.run("If none is old enough, it hangs.", "txn list --hanging", "", Flag("--topic", p.Topic)),
		}
		return p
	}
	p.Transaction, p.Next = t.ID, r.end(*t)
	p.Evidence = append(p.Evidence, fmt.Sprintf("The oldest transaction there is %s, which is %s and began %s ago.", shown(t.ID), t.State, lasting(time.Since(t.Started))))
	return p
}

// unknown is the finding for a reader that could not be looked at twice.
func (r *reader) unknown(before progress, err error) api.Problem {
	p := r.lag(before, api.BlockerUnknown, fmt.Sprintf("It is not known, since a second look failed: %v.", err))
	p.Next = []api.Step{r.command("Look at it twice, and see whether it moves.", "sub describe")}
	return p
}

// slow is the finding for a reader that moves.
func (r *reader) slow(before, now progress) api.Problem {
	elapsed := now.at.Sub(before.at).Seconds()
	in, gain := float64(now.end-before.end)/elapsed, float64(before.left-now.left)/elapsed
	p := r.lag(now, api.BlockerSlow, "Nothing blocks it, but its consumers are no faster than the producers.")
	if gain > 0 {
		p.Cause = fmt.Sprintf("Nothing blocks it. At this pace it catches up in about %s.", lasting(seconds(float64(now.left)/gain)))
	}
	p.Evidence = append(p.Evidence, fmt.Sprintf("Over %s it finished %.1f messages a second, while %.1f a second arrived.", lasting(now.at.Sub(before.at)), in+gain, in))
	return p
}
