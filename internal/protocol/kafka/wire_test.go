package kafka

import (
	"bytes"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// FuzzProduceBody holds the decoder that is written by hand to kmsg's.
func FuzzProduceBody(f *testing.F) {
	const versions = 14
	for version := range uint8(versions) {
		req := kmsg.ProduceRequest{Version: int16(version), TransactionID: new("t"), Acks: -1, TimeoutMillis: 9, Topics: []kmsg.ProduceRequestTopic{
			{Topic: "a", TopicID: [16]byte{1}, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: 3, Records: []byte("batch")}, {Partition: -1}}},
			{Topic: "b"},
		}}
		req.Topics[0].UnknownTags.Set(7, []byte("later"))
		f.Add(version, req.AppendTo(nil))
	}
	f.Fuzz(func(t *testing.T, version uint8, frame []byte) {
		want := kmsg.ProduceRequest{Version: int16(version % versions)}
		var got produceBody
		ok := got.decode(decoder{Reader: kbin.Reader{Src: frame}, flexible: want.IsFlexible()}, want.Version)
		if err := want.ReadFrom(frame); ok != (err == nil) && len(frame) < maxRequestPartitions {
			t.Fatalf("decoded: %v; kmsg: %v", ok, err)
		}
		if !ok {
			return
		}
		if got.acks != want.Acks || got.timeoutMillis != want.TimeoutMillis || len(got.topics) != len(want.Topics) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
		parts := got.parts
		for i, topic := range want.Topics {
			if g := got.topics[i]; g.name != topic.Topic || g.uuid != topic.TopicID || g.parts != len(topic.Partitions) {
				t.Fatalf("got %+v, want %+v", g, topic)
			}
			for _, p := range topic.Partitions {
				if parts[0].id.Index != p.Partition || !bytes.Equal(parts[0].batch, p.Records) {
					t.Fatalf("got %+v, want %+v", parts[0], p)
				}
				parts = parts[1:]
			}
		}
	})
}
