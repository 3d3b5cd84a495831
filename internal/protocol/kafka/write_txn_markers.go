package kafka

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/txn"
)

var errCommitMarker = refuse(kerr.InvalidRequest, "only a transaction's coordinator may commit it")

// WriteTxnMarkers, v1 and v2, for an operator's abort alone. Kafka would abort in
// the one partition, and let the rest of a live transaction commit; here all of it
// is aborted. The coordinator's epoch is not needed for that, and is ignored.
func (r *request) writeTxnMarkers(req *kmsg.WriteTxnMarkersRequest) kmsg.Response {
	ctx, cancel := r.txnContext()
	defer cancel()
	resp := kmsg.NewPtrWriteTxnMarkersResponse()
	lookup := r.caller.Lookup(access.Write)
	denied := r.caller.CheckHere(access.Alter)
	for _, m := range req.Markers {
		marker := kmsg.WriteTxnMarkersResponseMarker{ProducerID: m.ProducerID}
		for _, t := range m.Topics {
			topic, topicErr := r.dataTopic(&lookup, topicRef{name: t.Topic})
			answer := kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: t.Topic}
			for _, index := range t.Partitions {
				_, err := r.dataPartition(&lookup, topic, cmp.Or(denied, topicErr), index)
				if err == nil && m.Committed {
					err = errCommitMarker
				} else if err == nil {
					err = r.caller.AbortInPartition(ctx, topic, index, txn.Producer{ID: m.ProducerID, Epoch: m.ProducerEpoch})
				}
				answer.Partitions = append(answer.Partitions, kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: index, ErrorCode: r.txnCode(err, 0)})
			}
			marker.Topics = append(marker.Topics, answer)
		}
		resp.Markers = append(resp.Markers, marker)
	}
	return resp
}
