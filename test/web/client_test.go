package web_test

import (
	"time"

	"github.com/millrace-io/millrace/client"
)

func goClient(r *rig) {
	var nodes []*client.Client
	for _, n := range r.nodes {
		c := must(client.New(client.Config{Server: n.HTTP}))(r)
		defer c.Close()
		nodes = append(nodes, c)
	}
	topic := nodes[0].Topic(r.name)
	sent := client.Message{Key: []byte{0xff}, Value: []byte("v"), Headers: []client.Header{{Name: "h", Value: []byte("1")}}, ID: "one", Priority: new(0)}
	published := must(topic.Publish(r.ctx, sent, client.Message{Delay: time.Hour}))(r)
	r.equal(must(topic.Publish(r.ctx, sent))(r)[0].Duplicate, true)
	failed, err := topic.Publish(r.ctx, client.Message{ExpectOffset: new(int64(0))})
	r.equal([]string{client.Code(err), client.Code(failed[0].Err)}, []string{"unexpected_offset", "unexpected_offset"})

	must(nodes[0].EnsureSubscription(r.ctx, r.name, "work", client.Terms{}))(r)
	work := must(nodes[1].EnsureSubscription(r.ctx, r.name, "work", client.Terms{}))(r)
	r.equal(topic.Cancel(r.ctx, published[1]), nil)
	first := must(work.Receive(r.ctx, time.Duration(long), client.Options{Where: "h = '1'"}))(r)[0]
	r.equal(first.Message, sent)
	r.equal(first.Extend(r.ctx, time.Hour), nil)
	r.equal(first.ReleaseAfter(r.ctx, 0), nil)
	r.equal(client.Code(first.Ack(r.ctx)), "stale_receipt")

	consumer := must(work.Consume(r.ctx, client.Options{}))(r)
	defer consumer.Close()
	r.equal(must(consumer.Next(r.ctx))(r).Reject(r.ctx, "no use"), nil)

	replies := make(chan []any, 1)
	go func() {
		reply, err := nodes[2].Topic(r.name).Request(r.ctx, []byte("2+2"), time.Duration(long))
		replies <- []any{string(reply), err}
	}()
	request := must(consumer.Next(r.ctx))(r)
	r.equal(string(request.Value), "2+2")
	r.equal(request.Reply(r.ctx, []byte("4")), nil)
	r.equal(<-replies, []any{"4", nil})
}
