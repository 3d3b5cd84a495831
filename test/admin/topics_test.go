package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/test/internal/proc"
)

func TestThousandsOfTopics(t *testing.T) {
	t.Parallel()
	c := start(t)
	// Names this long make a Metadata response that is sent in many pieces.
	names := make([]string, 5000)
	for i := range names {
		names[i] = fmt.Sprintf("t%04d.%s", i, strings.Repeat("x", 220))
	}

	c.run("each is created once when every node is asked at the same time", func(c cluster) { c.raceToCreate(names) })
	c.run("Metadata lists them all in every version", func(c cluster) {
		for version := range int16(14) {
			c.equal(fmt.Sprint("the same in v", version), slices.Equal(c.described(version, nil), names), true)
		}
		c.equal("the same by name", slices.Equal(c.described(13, names), names), true)
	})
	c.run("DescribeTopicPartitions pages through them", func(c cluster) {
		var got []string
		for req := (&kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 700}); req != nil; {
			resp := ask[*kmsg.DescribeTopicPartitionsResponse](c, req)
			for _, topic := range resp.Topics {
				if !topic.IsInternal {
					got = append(got, *topic.Topic)
				}
			}
			if next := resp.NextCursor; next == nil {
				req = nil
			} else {
				req.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: next.Topic, Partition: next.Partition}
			}
		}
		c.equal("the same", slices.Equal(got, names), true)
	})
	c.run("HTTP pages, searches and counts them", func(c cluster) {
		got, total := c.listed(url.Values{"prefix": {"t12"}, "limit": {"30"}})
		c.equal("by prefix, and the total", []any{slices.Equal(got, names[1200:1300]), total}, "[true 5000]")
		got, _ = c.listed(url.Values{"contains": {"777.X"}, "limit": {"2"}})
		c.equal("by substring", got, []string{names[777], names[1777], names[2777], names[3777], names[4777]})
	})
	c.run("deletions and offsets outlive every node", func(c cluster) {
		var deleted, kept []string
		for i, name := range names {
			if i%3 == 0 {
				deleted = append(deleted, name)
			} else {
				kept = append(kept, name)
			}
		}
		results, err := c.admin.DeleteTopics(c.patient(), deleted...)
		c.must(errors.Join(err, results.Error()))
		c.produce(kept[7], 0, "one")
		for _, n := range c.nodes {
			n.Kill()
		}
		proc.Start(c.nodes...)
		c.franz = c.connect()
		c.equal("the rest are there", slices.Equal(c.described(13, nil), kept), true)
		proc.Eventually(c, func() error {
			ends, err := kadm.NewClient(c.franz).ListEndOffsets(c.patient(), kept...)
			var sum int64
			ends.Each(func(end kadm.ListedOffset) { sum += end.Offset })
			return errors.Join(err, ends.Error(), differs("topics, messages and the one end", []any{len(ends), sum, ends[kept[7]][0].Offset}, []any{len(kept), 1, 1}))
		})
	})
}

func (c cluster) raceToCreate(names []string) {
	var mu sync.Mutex
	winners, ids := map[string]int{}, map[[16]byte]bool{}
	var racing sync.WaitGroup
	for i := range c.nodes {
		node, ctx := c.connect(kgo.SeedBrokers(c.nodes[i].Kafka)).SeedBrokers()[0], c.patient()
		racing.Go(func() {
			for some := range slices.Chunk(names, 500+100*i) {
				req := &kmsg.CreateTopicsRequest{TimeoutMillis: 60_000}
				for _, name := range some {
					req.Topics = append(req.Topics, kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: 1, ReplicationFactor: -1})
				}
				resp, err := req.RequestWith(ctx, node)
				if err != nil {
					c.Error(err)
					return
				}
				mu.Lock()
				for _, topic := range resp.Topics {
					if topic.ErrorCode == 0 {
						winners[topic.Topic]++
						ids[topic.TopicID] = true
					} else if topic.ErrorCode != kerr.TopicAlreadyExists.Code {
						c.Errorf("%.5s: %v", topic.Topic, kerr.ErrorForCode(topic.ErrorCode))
					}
				}
				mu.Unlock()
			}
		})
	}
	racing.Wait()
	c.equal("ids", len(ids), len(names))
	c.equal("a name without exactly one winner", slices.ContainsFunc(names, func(name string) bool { return winners[name] != 1 }), false)
}

// described returns the user's topics that Metadata gives one partition.
func (c cluster) described(version int16, names []string) (got []string) {
	versions := kversion.Tip()
	versions.SetMaxKeyVersion(kmsg.Metadata.Int16(), version)
	req := &kmsg.MetadataRequest{}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	resp, err := req.RequestWith(c.patient(), c.connect(kgo.MaxVersions(versions)).SeedBrokers()[0])
	c.must(err)
	c.equal("version", resp.Version, version)
	for _, topic := range resp.Topics {
		if topic.ErrorCode == 0 && len(topic.Partitions) == 1 {
			got = append(got, *topic.Topic)
		}
	}
	return got
}

// listed follows a listing through its pages.
func (c cluster) listed(query url.Values) (names []string, total int) {
	for {
		_, body, err := c.nodes[1].Get("/v1/namespaces/public/default/topics?" + query.Encode())
		c.must(err)
		var page api.TopicPage
		c.must(json.Unmarshal([]byte(body), &page))
		for _, topic := range page.Topics {
			names = append(names, topic.Name)
		}
		if query.Set("after", page.Next); page.Next == "" {
			return names, page.Total
		}
	}
}
