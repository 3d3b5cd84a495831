package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/queue/dispatch"
	"github.com/millrace-io/millrace/internal/words"
)

const (
	// A message is suspect once it has failed so often.
	suspectFailures = 3
	// So many suspects at once point to the consumer, and not to the messages.
	manySuspects = 5
	// Dead letters are counted up to here.
	maxDeadLetters = 1000
)

type failure struct {
	broker.Unsettled
	index int32
}

func (s *subscription) noteFailures(index int32, front []broker.Unsettled) {
	for _, m := range front {
		failures := m.Deliveries
		if m.State == dispatch.Leased || m.State == dispatch.InTransaction {
			failures-- // This attempt may yet succeed.
		}
		if failures >= suspectFailures && m.State != dispatch.Dying {
			s.failing = append(s.failing, failure{m, index})
		}
	}
}

func (s *subscription) poisoned(now standing) api.Problem {
	worst := slices.MaxFunc(s.failing, func(a, b failure) int { return cmp.Compare(a.Deliveries, b.Deliveries) })
	p := s.problem(api.KindPoison)
	p.Evidence = []string{fmt.Sprintf("The message is at offset %d of partition %d.", worst.Offset, worst.index), describeMessage(worst.Unsettled)}
	p.Next = []api.Step{s.browse()}
	fate := "becomes a dead letter"
	if s.sub.DropDead {
		fate = "is dropped"
	}
	if s.sub.MaxDeliveries < 0 {
		p.Evidence = append(p.Evidence, "It will be tried for ever.")
	} else {
		p.Evidence = append(p.Evidence, fmt.Sprintf("It %s after %s.", fate, words.Count(s.sub.MaxDeliveries, "attempt")))
	}
	if len(s.failing) >= manySuspects {
		p.Kind, p.Blocker = api.KindLag, api.BlockerFailing
		p.Summary = fmt.Sprintf("%s fails on at least %s, again and again.", s.title, words.Count(len(s.failing), "message"))
		p.Cause = fmt.Sprintf("With so many, the fault is probably in its consumers or in what they call, or they need longer than the lease of %s.", lasting(s.sub.Lease))
		p.Evidence[0] = fmt.Sprintf("The worst is at offset %d of partition %d.", worst.Offset, worst.index)
		p.Next = append(p.Next, s.command("Pause it while you mend them, so that no message uses up its attempts.", "sub pause"))
		return p
	}
	p.Summary = fmt.Sprintf("%s keeps failing on a message.", s.title)
	p.Cause = fmt.Sprintf("Its consumers give it back, crash on it, or need longer for it than the lease of %s.", lasting(s.sub.Lease))
	if s.sub.Type == catalog.KeyShared && worst.Followers > 0 {
		p.Evidence = append(p.Evidence, fmt.Sprintf("At least %s with its key must wait for it.", words.Count(worst.Followers, "other")))
	}
	if s.sub.MaxDeliveries < 0 || s.sub.MaxDeliveries > worst.Deliveries+1 {
		limit := s.command(fmt.Sprintf("Lower the limit, so that it %s instead of being tried again. That holds for other messages too.", fate),
			"sub alter", Flag("--max-deliveries", worst.Deliveries))
		limit.Destructive = s.sub.DropDead
		p.Next = append(p.Next, limit)
	}
	p.Next = append(p.Next, s.skipFirst(now, worst.index, worst.Offset)...)
	return p
}

func (s *subscription) checkDeadLetters(ctx context.Context) error {
	count, first, err := s.caller.Queues().SomeDeadLetters(ctx, s.sub, maxDeadLetters)
	if err != nil || count == 0 {
		return err
	}
	p, amount, kept := s.problem(api.KindDeadLetters), words.Count(count, "message"), s.sub.DeadLetterTopic()
	if count == maxDeadLetters {
		amount = "at least " + amount
	}
	p.Summary = fmt.Sprintf("%s has given up on %s.", s.title, amount)
	p.Cause = "They were rejected, failed too often or expired, and wait as dead letters for someone to decide."
	p.Evidence = []string{fmt.Sprintf("They are kept in %s.", kept)}
	if first != nil {
		p.Evidence = append(p.Evidence, fmt.Sprintf("The first died %s ago, after %s, with the reason %s.",
			lasting(max(0, time.Since(first.Time))), words.Count(first.Deliveries, "attempt"), shown(first.Reason)))
	}
	p.Next = []api.Step{
		s.command("See them, and why they died.", "dlq peek", Flag("-n", 10)),
		s.command("Once the consumers can handle them, give them back.", "dlq redrive"),
	}
	// A topic that was chosen may hold others' letters too.
	if s.sub.DeadLetter == "" {
		p.Next = append(p.Next, destructive(s.run("Or discard them.", "sub seek", broker.QueueSubscription, Flag("--topic", kept), Flag("--to", "end"))))
	}
	s.report(p)
	return nil
}
