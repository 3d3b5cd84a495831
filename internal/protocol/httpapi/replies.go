package httpapi

import (
	"context"
	"time"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/message"
	"github.com/millrace-io/millrace/internal/tracing"
)

const (
	// A request holds its body while it waits. It has a lane of its own, outside the
	// memory budget, so that it can never keep out its own reply.
	maxWaitingRequests, maxRequestBytes = 512, 128 << 10

	defaultReplyWait = 10 * time.Second
)

func oneMessage(r *request) (message.Message, int32, error) {
	given, partition, err := rawMessage(r)
	if err != nil {
		return message.Message{}, 0, err
	}
	m, err := messageFrom(given, time.Now())
	if err != nil {
		return m, 0, refuse(api.InvalidRequest, "%v", err)
	}
	tracing.FromHTTP(r.Header).Give(&m)
	return m, partition, nil
}

func (s *server) requestReply(ctx context.Context, r *request) (api.Message, error) {
	wait := defaultReplyWait
	if r.text("wait", (*api.Duration)(&wait)); wait <= 0 || wait > api.MaxWait {
		r.refuse("wait is above zero, and at most %s", api.MaxWait)
	}
	m, partition, err := oneMessage(r)
	if err != nil {
		return api.Message{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, wait+transferTimeout)
	defer cancel()
	topic, err := s.destination(ctx, r)
	if err != nil {
		return api.Message{}, err
	}
	reply, err := r.caller.Request(ctx, topic, partition, m, wait)
	return messageAnswer(reply), err
}

func (s *server) reply(ctx context.Context, r *request) (api.Replied, error) {
	m, partition, err := oneMessage(r)
	switch {
	case err != nil:
		return api.Replied{}, err
	case partition != broker.AnyPartition:
		return api.Replied{}, refuse(api.InvalidRequest, "a temporary queue has no partitions")
	}
	answer := api.Replied{Address: r.PathValue("address")}
	return answer, r.caller.Reply(ctx, answer.Address, m)
}
