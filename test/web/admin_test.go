package web_test

import (
	"errors"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/test/internal/proc"
)

func deadLetters(r *rig) {
	r.create(api.Terms{}, "poison")
	r.curl(200, 0, "POST", "/receipts/"+r.receive(r.queue).Receipt+"/reject?reason=bad+image", "")
	proc.Eventually(r, func() error {
		counts := must(r.at[1].DeadLetterCounts(r.ctx, ""))(r).Subscriptions
		if !slices.ContainsFunc(counts, func(c api.DeadLetterCount) bool { return c.Queue == r.name && c.Count == 1 }) {
			return errors.New("no dead letter is counted")
		}
		return nil
	})
	letter := must(r.at[2].DeadLetters(r.ctx, r.queue, api.Browse{}))(r).Messages[0]
	r.equal([]any{string(letter.Value), letter.Reason, letter.Deliveries}, []any{"poison", "bad image", 1})
	r.equal(must(r.at[0].Redrive(r.ctx, r.queue, "", 0, true))(r), api.Affected{Count: 1, DryRun: true})
	r.equal(must(r.at[0].Redrive(r.ctx, r.queue, "", 0, false))(r), api.Affected{Count: 1})
	again := r.receive(r.queue)
	r.equal([]any{string(again.Value), again.Deliveries, len(again.Headers)}, []any{"poison", 1, 0})
}

func operating(r *rig) {
	sub := api.Source{Topic: r.name, Name: r.name + " a/b"}
	r.publish(sub, `{"n":0}`, `{"n":1}`, `{"n":2}`, `{"n":3}`)
	r.equal(must(r.at[0].Subscribe(r.ctx, r.name, api.NewSubscription{Name: sub.Name, Terms: api.Terms{From: api.ToOffset, Offset: new(int64(1))}}))(r).Backlog, int64(3))
	_, err := r.at[1].Subscribe(r.ctx, r.name, api.NewSubscription{Name: sub.Name})
	r.refused(err, api.SubscriptionExists)

	page := must(r.at[1].Browse(r.ctx, sub, api.Browse{Limit: 2}))(r)
	rest := must(r.at[2].Browse(r.ctx, sub, api.Browse{After: page.Next}))(r)
	r.equal([]any{len(page.Messages), len(rest.Messages), rest.Messages[0].Offset, rest.Next}, []any{2, 1, int64(3), ""})

	changed := must(r.at[0].AlterQueue(r.ctx, sub, api.TermsChange{Paused: new(true), Lease: new(api.Duration(time.Hour))}))(r)
	r.equal([]any{changed.Lease, changed.MaxDeliveries}, []any{api.Duration(time.Hour), 10})
	r.equal(len(must(r.at[1].Receive(r.ctx, sub, api.Receive{}))(r)), 0)
	listed := must(r.at[2].Subscriptions(r.ctx, r.name, ""))(r).Subscriptions[0]
	r.equal([]any{listed.Topic, listed.Type, listed.State, listed.Lag}, []any{r.name, "shared", "paused", int64(3)})
	must(r.at[0].AlterQueue(r.ctx, sub, api.TermsChange{Paused: new(false)}))(r)

	r.equal(must(r.at[1].Purge(r.ctx, sub, true))(r).Count, int64(3))
	r.equal(must(r.at[1].Skip(r.ctx, sub, 2, false))(r).Count, int64(2))
	r.equal(r.receive(sub).Offset, int64(3))
	r.equal(must(r.at[1].SeekQueue(r.ctx, sub, api.Seek{To: api.ToStart}, false))(r).Moves[0].BacklogAfter, int64(4))
	r.equal(must(r.at[1].Purge(r.ctx, sub, false))(r).Count, int64(4))

	must(r.at[0].Delete(r.ctx, sub, true))(r)
	r.equal(must(r.at[1].TopicSubscriptions(r.ctx, r.name, ""))(r).Queues[0].Backlog, int64(0))
	must(r.at[0].Delete(r.ctx, sub, false))(r)
	_, err = r.at[2].Queue(r.ctx, sub)
	r.refused(err, api.UnknownSubscription)

	r.create(api.Terms{Paused: true, Webhook: &api.Webhook{URL: "https://hook.invalid/", Secret: "whsec_c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0"}})
	hook := must(r.at[1].Queues(r.ctx, r.name, ""))(r).Queues[0].Webhook
	r.equal([]string{hook.URL, hook.Secret}, []string{"https://hook.invalid/", ""})
	must(r.at[0].Delete(r.ctx, r.queue, false))(r)
	r.equal(len(must(r.at[1].Queues(r.ctx, r.name, ""))(r).Queues), 0)
}

func patterns(r *rig) {
	pattern := api.Source{Name: r.name}
	must(r.at[0].CreatePattern(r.ctx, api.Pattern{Name: r.name, Expression: r.name + `\..*`}))(r)
	r.publish(api.Source{Topic: r.name + "-other"}, "no")
	r.publish(api.Source{Topic: r.name + ".eu"}, "yes")
	r.equal(r.receive(pattern).Topic, r.name+".eu")
	must(r.at[1].Delete(r.ctx, pattern, true))(r)
	r.equal(len(must(r.at[1].Patterns(r.ctx, r.name, ""))(r).Patterns), 1)
	must(r.at[1].Delete(r.ctx, pattern, false))(r)
	_, err := r.at[2].Pattern(r.ctx, r.name)
	r.refused(err, api.UnknownSubscription)
}
