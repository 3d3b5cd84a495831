// Package doctor finds what is wrong with a cluster and with its readers. Each
// finding has a cause, the evidence for it, and the commands to type next.
//
// It changes nothing and keeps nothing. It sees only through a broker.Caller and an
// operator.Door, so a caller learns no more than their rights allow. Its work is
// bounded in time and in count, and whatever it leaves out, it names. A part that
// cannot be examined never hides the findings of another.
//
// A checkup looks twice. The first look finds who is behind, and the second, a few
// seconds later, tells those who are stuck from those who are slow.
//
// Dial, Unanswered and Command are for the client's side.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/operator"
	"github.com/millrace-io/millrace/internal/words"
)

// These bound a checkup. With the watch, its looks fit in one HTTP call.
const (
	firstLook, secondLook = 7 * time.Second, 3 * time.Second
	// shortLook is the first look without a quorum, when little will answer.
	shortLook = 2 * time.Second

	maxNamespaces = 200
	// These count partitions, over all namespaces.
	maxTopicPartitions, maxGroupPartitions, maxSubscriptionPartitions = 50_000, 20_000, 5000
	maxFindings, maxGaps                                              = 200, 20
	// maxCalls is how many are in flight for each part of a namespace.
	maxCalls = 16
)

const narrowAdvice = "Narrow the checkup to a namespace or a prefix."

// Check refuses a checkup whose times are out of range.
func Check(c api.Checkup) error {
	switch {
	case c.Behind <= 0:
		return errors.New("behind must be a positive duration, such as 5m")
	case c.Watch <= 0 || c.Watch > api.MaxWatch:
		return fmt.Errorf("watch must be a positive duration of at most %s", api.MaxWatch)
	}
	return nil
}

// exam is one checkup under way.
type exam struct {
	api.Checkup
	// Each of these belongs to one part of a namespace, and namespaces take turns.
	topicsLeft, groupsLeft, subscriptionsLeft int
	examined                                  api.Examined
	largest                                   []holding

	mu       sync.Mutex
	findings []api.Problem
	gaps     map[gapKey]*gap
	again    []func(context.Context)
}

// namespace is the part of an exam that is about one.
type namespace struct {
	*exam
	caller *broker.Caller
	// active is the transactions that have not ended, oldest first.
	active []broker.Transaction
}

// Examine runs a checkup that has passed Check. It fails only if the checkup names a
// namespace that the caller cannot enter.
func Examine(ctx context.Context, b *broker.Broker, door *operator.Door, caller *broker.Caller, checkup api.Checkup) (api.Diagnosis, error) {
	names := []string{checkup.Namespace}
	if checkup.Namespace == "" {
		names = caller.NamespacesInUse()
	} else if err := caller.In(checkup.Namespace).Enter(ctx); err != nil {
		return api.Diagnosis{}, err
	}
	e := &exam{
		Checkup: checkup, gaps: map[gapKey]*gap{},
		topicsLeft: maxTopicPartitions, groupsLeft: maxGroupPartitions, subscriptionsLeft: maxSubscriptionPartitions,
	}
	status, seesCluster := e.examineCluster(ctx, door, caller)
	patience := firstLook
	if seesCluster && !status.Metadata.Quorum {
		patience = shortLook
	}
	e.lookFirst(ctx, caller, names, patience)
	e.examineDisks(status)
	e.lookAgain(ctx)

	d := api.Diagnosis{Findings: e.findings, Examined: e.examined, NotExamined: e.describeGaps(), Advertised: advertised(b, seesCluster)}
	arrange(&d)
	return d, nil
}

func (e *exam) lookFirst(ctx context.Context, caller *broker.Caller, names []string, patience time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for i, name := range names {
		if i == maxNamespaces || ctx.Err() != nil {
			e.skip("", "%s, from %s on. %s", words.Count(len(names)-i, "namespace"), name, narrowAdvice)
			return
		}
		e.examined.Namespaces++
		n := &namespace{exam: e, caller: caller.In(name)}
		n.examineTransactions(ctx)
		var parts sync.WaitGroup
		for _, part := range []func(context.Context){n.examineTopics, n.examineGroups, n.examineSubscriptions} {
			parts.Go(func() { part(ctx) })
		}
		parts.Wait()
	}
}

// later has look called once the watch is over, even if its ctx has ended by then.
func (e *exam) later(look func(context.Context)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.again = append(e.again, look)
}

func (e *exam) lookAgain(ctx context.Context) {
	if len(e.again) == 0 {
		return
	}
	select {
	case <-time.After(e.Watch):
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(ctx, secondLook)
	defer cancel()
	each(e.again, func(look *func(context.Context)) { (*look)(ctx) })
}

// each visits items, some at a time.
func each[T any](items []T, visit func(*T)) {
	var calls errgroup.Group
	calls.SetLimit(maxCalls)
	for i := range items {
		calls.Go(func() error {
			visit(&items[i])
			return nil
		})
	}
	_ = calls.Wait() // none fails
}

func (e *exam) report(p api.Problem) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.findings = append(e.findings, p)
}

// kinds puts causes before their effects.
var kinds = []api.ProblemKind{
	api.KindServer, api.KindQuorum, api.KindCluster, api.KindNode, api.KindDisk, api.KindAddress,
	api.KindExpiry, api.KindTransaction, api.KindPoison, api.KindLag, api.KindDeadLetters,
}

// arrange keeps the gravest findings, in order, and leaves no list null.
func arrange(d *api.Diagnosis) {
	rank := func(p api.Problem) int {
		if p.Severity == api.Critical {
			return slices.Index(kinds, p.Kind)
		}
		return len(kinds) + slices.Index(kinds, p.Kind)
	}
	slices.SortStableFunc(d.Findings, func(a, b api.Problem) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Summary, b.Summary))
	})
	if over := len(d.Findings) - maxFindings; over > 0 {
		d.NotExamined = append(d.NotExamined, fmt.Sprintf("%s are not shown. %s", words.Count(over, "further finding"), narrowAdvice))
	}
	d.Findings = append([]api.Problem{}, d.Findings[:min(len(d.Findings), maxFindings)]...)
	d.NotExamined, d.Advertised = append([]string{}, d.NotExamined...), append([]api.Advertised{}, d.Advertised...)
}

// A gap is things of one sort that were not examined. The first stands for the rest.
type gap struct {
	first string
	count int
}

type gapKey struct{ namespace, format string }

// skip notes something that was not examined.
func (e *exam) skip(namespace, format string, args ...any) {
	e.mu.Lock()
	defer e.mu.Unlock()
	key := gapKey{namespace, format}
	if e.gaps[key] == nil {
		e.gaps[key] = &gap{first: fmt.Sprintf(format, args...)}
	}
	e.gaps[key].count++
}

func (n *namespace) skip(format string, args ...any) {
	n.exam.skip(n.caller.Namespace(), format, args...)
}

func (e *exam) describeGaps() (lines []string) {
	keys := slices.SortedFunc(maps.Keys(e.gaps), func(a, b gapKey) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.format, b.format))
	})
	for i, key := range keys {
		if i == maxGaps {
			return append(lines, fmt.Sprintf("More in %s and later namespaces. %s", key.namespace, narrowAdvice))
		}
		line := e.gaps[key].first
		if key.namespace != "" {
			line = "In " + key.namespace + ", " + line
		}
		if more := e.gaps[key].count - 1; more > 0 {
			line += fmt.Sprintf(" The same goes for %d more.", more)
		}
		lines = append(lines, line)
	}
	return lines
}
