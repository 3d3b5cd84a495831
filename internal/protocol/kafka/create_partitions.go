package kafka

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/broker"
)

// CreatePartitions, v0 to v3. Replicas cannot be assigned by hand.
func (r *request) createPartitions(req *kmsg.CreatePartitionsRequest) kmsg.Response {
	name := func(t kmsg.CreatePartitionsRequestTopic) string { return t.Topic }
	errs := changeAll(r.conn, req.TimeoutMillis, req.Topics, name, func(ctx context.Context, i int) error {
		t := req.Topics[i]
		if len(t.Assignment) > 0 {
			return errAssignment
		}
		count := cmp.Or(t.Count, -1) // to an Alteration, 0 means no change
		_, _, err := r.caller.AlterTopic(ctx, t.Topic, broker.Alteration{Partitions: count, DryRun: req.ValidateOnly})
		return badNameAsUnknown(err, t.Topic)
	})
	resp := kmsg.NewPtrCreatePartitionsResponse()
	for i, t := range req.Topics {
		if errors.Is(errs[i], errRepeatedAgain) {
			continue
		}
		code, message := r.explain(errs[i])
		resp.Topics = append(resp.Topics, kmsg.CreatePartitionsResponseTopic{Topic: t.Topic, ErrorCode: code, ErrorMessage: message})
	}
	return resp
}
