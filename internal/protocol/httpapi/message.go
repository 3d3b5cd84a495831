package httpapi

import (
	"cmp"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/message"
	"github.com/millrace-io/millrace/internal/queue/dispatch"
)

// lastMillis ends the year 9999. A record may hold a later time, but JSON's form cannot.
const lastMillis = 253402300799999

// timeOf and millisOf take the zero of each for the other's.
func timeOf(millis int64) time.Time {
	if millis <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(min(millis, lastMillis)).UTC()
}

func millisOf(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return max(1, t.UnixMilli())
}

func messageFrom(m api.NewMessage, now time.Time) (message.Message, error) {
	if m.Delay != 0 && !m.DeliverAt.IsZero() || m.TTL != 0 && !m.ExpiresAt.IsZero() {
		return message.Message{}, refuse(api.InvalidRequest, "delay cannot go with deliverAt, nor ttl with expiresAt")
	}
	if m.Delay != 0 {
		m.DeliverAt = now.Add(time.Duration(m.Delay))
	}
	if m.TTL != 0 {
		m.ExpiresAt = slices.MaxFunc([]time.Time{now, m.DeliverAt}, time.Time.Compare).Add(time.Duration(m.TTL))
	}
	return message.Message{
		Key: m.Key, Value: m.Value, Timestamp: cmp.Or(millisOf(m.Timestamp), now.UnixMilli()),
		Headers: translate(m.Headers, func(h api.Header) message.Header { return message.Header{Name: h.Name, Value: h.Value} }),
		ID:      m.ID, Priority: m.Priority, DeliverAt: millisOf(m.DeliverAt), ExpiresAt: millisOf(m.ExpiresAt), ExpectOffset: m.ExpectOffset,
		ReplyTo: m.ReplyTo, CorrelationID: m.CorrelationID, ContentType: m.ContentType,
	}, nil
}

func messageAnswer(m message.Message) api.Message {
	answer := api.Message{
		Key: m.Key, Value: m.Value, Timestamp: timeOf(m.Timestamp), ID: m.ID, Priority: m.Priority, DeliverAt: timeOf(m.DeliverAt),
		ExpiresAt: timeOf(m.ExpiresAt), ReplyTo: m.ReplyTo, CorrelationID: m.CorrelationID, ContentType: m.ContentType,
	}
	for _, h := range slices.Concat(m.Headers, m.Extra) {
		if h.Name == dispatch.OnlyForHeader {
			// This is how a redrive is addressed. Published again, it would hide the message.
			answer.DeliverAt = time.Time{}
			continue
		}
		answer.Headers = append(answer.Headers, api.Header{Name: h.Name, Value: h.Value})
	}
	return answer
}

func sizeOf(m message.Message) int64 {
	const messageOverhead, headerOverhead = 512, 96
	size := messageOverhead + len(m.Key) + len(m.Value) + len(m.ID) + len(m.ReplyTo) + len(m.CorrelationID) + len(m.ContentType)
	for _, h := range slices.Concat(m.Headers, m.Extra) {
		size += headerOverhead + len(h.Name) + len(h.Value)
	}
	return int64(size)
}
