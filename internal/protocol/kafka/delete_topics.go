package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/catalog"
)

// DeleteTopics, v0 to v6. A name is free again as soon as it is answered.
func (r *request) deleteTopics(req *kmsg.DeleteTopicsRequest) kmsg.Response {
	var refs []topicRef
	for _, name := range req.TopicNames {
		refs = append(refs, topicRef{name: name})
	}
	for _, t := range req.Topics {
		ref := topicRef{uuid: t.TopicID, byID: t.TopicID != [16]byte{} || t.Topic == nil}
		if t.Topic != nil {
			ref.name = *t.Topic
		}
		refs = append(refs, ref)
	}
	deleted := make([]*catalog.Topic, len(refs))
	errs := changeAll(r.conn, req.TimeoutMillis, refs, func(ref topicRef) topicRef { return ref }, func(ctx context.Context, i int) (err error) {
		deleted[i], err = r.deleteTopic(ctx, refs[i])
		return err
	})

	resp := kmsg.NewPtrDeleteTopicsResponse()
	for i, ref := range refs {
		if errors.Is(errs[i], errRepeatedAgain) {
			continue
		}
		out := kmsg.DeleteTopicsResponseTopic{TopicID: ref.uuid}
		if out.ErrorCode, out.ErrorMessage = r.explain(errs[i]); errs[i] == nil {
			out.Topic, out.TopicID = new(broker.ShortName(deleted[i])), r.topicUUID(deleted[i].ID)
		} else if !ref.byID || ref.name != "" {
			out.Topic = &ref.name
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

func (r *request) deleteTopic(ctx context.Context, ref topicRef) (*catalog.Topic, error) {
	if !ref.byID {
		topic, err := r.caller.DeleteTopic(ctx, ref.name, false)
		return topic, badNameAsUnknown(err, ref.name)
	}
	if ref.name != "" || ref.uuid == [16]byte{} {
		return nil, refuse(kerr.InvalidRequest, "give either a topic's name or its id")
	}
	lookup := r.caller.Lookup(access.Delete)
	topic, err := r.topicByUUID(&lookup, ref.uuid)
	if err == nil {
		topic, err = r.caller.DeleteTopicByID(ctx, topic.ID)
	}
	if errors.Is(err, broker.ErrUnknownTopic) {
		err = errUnknownTopicID
	}
	return topic, err
}
