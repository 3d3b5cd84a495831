package web_test

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/test/internal/proc"
)

// measuring runs while nothing else does, so that it knows the totals.
func measuring(r *rig) {
	r.createTopic(12)
	sub := api.Source{Topic: r.name, Name: "workers"}
	must(r.at[0].Subscribe(r.ctx, r.name, api.NewSubscription{Name: sub.Name}))(r)
	records := make([]*kgo.Record, 120)
	for i := range records {
		records[i] = kgo.KeyStringRecord(fmt.Sprint(i), "order")
	}
	r.equal(r.kafka(kgo.ClientID("checkout")).ProduceSync(r.ctx, records...).FirstErr(), nil)
	for node := range r.nodes {
		r.curl(201, node, "POST", "/topics/"+r.name+"/messages?partition=0", "order", "User-Agent: till/2.1 (Linux)")
	}
	consumer := r.kafka(kgo.ClientID("billing"), kgo.ConsumeTopics(r.name))
	for read := 0; read < 123 && r.ctx.Err() == nil; {
		read += consumer.PollFetches(r.ctx).NumRecords()
	}
	r.receive(sub)

	proc.Eventually(r, func() error {
		var published, delivered float64
		for _, traffic := range []api.Traffic{must(r.at[1].Traffic(r.ctx))(r), must(r.at[2].ClusterTraffic(r.ctx))(r)} {
			for _, s := range traffic.Samples {
				published += s.Published.MessagesPerSecond * traffic.IntervalSeconds
				delivered += s.Delivered.MessagesPerSecond * traffic.IntervalSeconds
				r.equal(s.Latency != nil && 0 < s.Latency.P50Seconds && s.Latency.P50Seconds <= s.Latency.MaxSeconds, s.Published.BytesPerSecond > 0)
			}
		}
		if published != 2*123 || delivered != 2*124 {
			return fmt.Errorf("the namespace and the cluster have %v published and %v delivered", published, delivered)
		}
		return nil
	})
	for _, topic := range []string{"", r.name} {
		flows := must(r.at[0].Flows(r.ctx, topic))(r)
		var got []string
		for _, f := range slices.Concat(flows.Producers, flows.Consumers) {
			r.equal([]any{f.Topic, f.Host != "", f.MessagesPerSecond > 0}, []any{r.name, true, true})
			got = append(got, f.Protocol+" "+f.Client+" "+f.Subscription)
		}
		r.equal(got, []string{"kafka checkout ", "http till/2.1 ", "kafka billing ", "http Go-http-client/1.1 workers"})
	}
}
