package httpapi

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/queue"
)

var outcomes = map[api.Disposition]queue.Outcome{
	api.Ack: queue.Accept, api.AckThrough: queue.AcceptThrough, api.Release: queue.Release,
	api.Return: queue.Return, api.Reject: queue.Reject, api.Extend: queue.Extend,
}

func verdictFrom(v api.Verdict) (queue.Verdict, error) {
	receipt, err := queue.ParseReceipt(v.Receipt)
	outcome, known := outcomes[cmp.Or(v.Outcome, api.Ack)]
	verdict := queue.Verdict{Receipt: receipt, Outcome: outcome, Reason: v.Reason}
	switch {
	case !known:
		err = refuse(api.InvalidRequest, "the outcome is ack, ack-through, release, return, reject or extend, not %.40q", v.Outcome)
	case v.Delay != nil && outcome != queue.Release && outcome != queue.Extend:
		err = refuse(api.InvalidRequest, "a delay goes only with release or extend")
	case v.Reason != "" && outcome != queue.Release && outcome != queue.Reject:
		err = refuse(api.InvalidRequest, "a reason goes only with release or reject")
	case v.Delay != nil && *v.Delay == 0 && outcome == queue.Release:
		verdict.Delay = -1 // at once
	case v.Delay != nil:
		verdict.Delay = time.Duration(*v.Delay)
	}
	return verdict, err
}

func checkSettlement(s api.Settlement) error {
	if len(s.Verdicts) == 0 || len(s.Verdicts) > api.MaxBatch {
		return refuse(api.InvalidRequest, "give from 1 to %d verdicts", api.MaxBatch)
	}
	return nil
}

func (s *server) settleOne(ctx context.Context, r *request) (api.Settled, error) {
	v := api.Verdict{Receipt: r.PathValue("receipt"), Outcome: api.Disposition(r.PathValue("outcome")), Reason: r.query.Get("reason")}
	if r.query.Has("delay") {
		v.Delay = new(api.Duration)
		r.text("delay", v.Delay)
	}
	if err := cmp.Or(r.err, r.noBody()); err != nil {
		return api.Settled{}, err
	}
	settled := s.settle(ctx, s.queues(r), api.Settlement{Verdicts: []api.Verdict{v}})
	return settled, settled.Err()
}

func (s *server) settleMany(ctx context.Context, r *request) (api.Settled, error) {
	body, err := decode[api.Settlement](r)
	if err = cmp.Or(err, checkSettlement(body)); err != nil {
		return api.Settled{}, err
	}
	return s.settle(ctx, s.queues(r), body), nil
}

func (s *server) settle(ctx context.Context, queues broker.Queues, settlement api.Settlement) api.Settled {
	answer := api.Settled{ID: settlement.ID, Refusals: []api.Refusal{}}
	var verdicts []queue.Verdict
	var places []int
	for i, given := range settlement.Verdicts {
		if v, err := verdictFrom(given); err != nil {
			answer.Refusals = append(answer.Refusals, api.Refusal{Index: i, Error: explain(err)})
		} else {
			verdicts, places = append(verdicts, v), append(places, i)
		}
	}
	errs := make([]error, len(verdicts))
	if t := settlement.Transaction; t != nil {
		copy(errs, queues.SettleInTxn(ctx, t.ID, t.Producer, t.Epoch, verdicts))
	} else {
		copy(errs, queues.Settle(ctx, verdicts))
	}
	for i, err := range errs {
		// The lease went with its subscription.
		if errors.Is(err, queue.ErrNotFound) || errors.Is(err, partition.ErrDeleted) {
			err = queue.ErrStale
		}
		switch {
		case err == nil:
			s.credits.settled(verdicts[i])
			continue
		case errors.Is(err, queue.ErrStale):
			s.credits.settled(queue.Verdict{Receipt: verdicts[i].Receipt})
		}
		answer.Refusals = append(answer.Refusals, api.Refusal{Index: places[i], Error: explain(err)})
	}
	slices.SortFunc(answer.Refusals, func(a, b api.Refusal) int { return cmp.Compare(a.Index, b.Index) })
	answer.Settled = len(settlement.Verdicts) - len(answer.Refusals)
	return answer
}
