//go:build linux

package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// wire is one connection that makes one request at a time. Ten thousand whole
// clients would leave nothing of the machine to the server.
type wire struct {
	conn    net.Conn
	out, in []byte
}

const wirePatience = time.Minute

// wireVersions name topics by name, and are served by Kafka and Millrace.
var wireVersions = map[kmsg.Key]int16{
	kmsg.Produce: 11, kmsg.Fetch: 12, kmsg.InitProducerID: 4, kmsg.FindCoordinator: 3,
	kmsg.JoinGroup: 7, kmsg.SyncGroup: 5, kmsg.OffsetCommit: 8, kmsg.LeaveGroup: 4,
}

var (
	formatter  = kmsg.NewRequestFormatter(kmsg.FormatterClientID("millrace-bench"))
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func dialWire(ctx context.Context, address string) (*wire, error) {
	conn, err := (&net.Dialer{Timeout: wirePatience}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	// Its port is needed for the next round, and so must not linger.
	return &wire{conn: conn, in: make([]byte, 512)}, conn.(*net.TCPConn).SetLinger(0)
}

func (w *wire) close() {
	if w != nil {
		w.conn.Close()
	}
}

// ask returns a response that is valid until the next.
func ask[Response kmsg.Response](w *wire, request kmsg.Request) (none Response, err error) {
	request.SetVersion(wireVersions[kmsg.Key(request.Key())])
	w.out = formatter.AppendRequest(w.out[:0], request, 0)
	_ = w.conn.SetDeadline(time.Now().Add(wirePatience)) // if it fails, so does the write
	if _, err := w.conn.Write(w.out); err != nil {
		return none, err
	}
	// The size, the correlation id and an empty list of tags.
	const headerBytes = 9
	n, err := io.ReadAtLeast(w.conn, w.in, headerBytes)
	if err != nil {
		return none, fmt.Errorf("%s: %w", kmsg.NameForKey(request.Key()), err)
	}
	end := 4 + int(binary.BigEndian.Uint32(w.in))
	if end > len(w.in) {
		w.in = slices.Grow(w.in, end)[:end]
	}
	if _, err := io.ReadFull(w.conn, w.in[n:end]); err != nil {
		return none, err
	}
	response := request.ResponseKind()
	return response.(Response), response.ReadFrom(w.in[headerBytes:end])
}

// settled repeats a call for as long as the server says that it is not ready.
func settled(ctx context.Context, call func() error) error {
	return await(ctx, "the server to be ready", wirePatience, 20*time.Millisecond, func() (bool, error) {
		if err := call(); !kerr.IsRetriable(err) {
			return true, err
		}
		return false, nil
	})
}

// sender is an idempotent producer that sends one record to a request.
type sender struct {
	*wire
	request kmsg.ProduceRequest
	batch   kmsg.RecordBatch
	encoded []byte
}

func newSender(ctx context.Context, address, topic string, partition int32) (s *sender, err error) {
	s = &sender{request: kmsg.ProduceRequest{Acks: -1, TimeoutMillis: int32(wirePatience.Milliseconds())}}
	s.request.Topics = []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition}}}}
	if s.wire, err = dialWire(ctx, address); err != nil {
		return s, err
	}
	return s, settled(ctx, func() error {
		id, err := ask[*kmsg.InitProducerIDResponse](s.wire, kmsg.NewPtrInitProducerIDRequest())
		if err != nil {
			return err
		}
		s.batch = kmsg.RecordBatch{Magic: 2, NumRecords: 1, ProducerID: id.ProducerID, ProducerEpoch: id.ProducerEpoch}
		return kerr.ErrorForCode(id.ErrorCode)
	})
}

func (s *sender) send(value []byte) error {
	record := kmsg.Record{Value: value}
	s.batch.Records = record.AppendTo(s.batch.Records[:0])
	record.Length = int32(len(s.batch.Records) - 1) // less the length, which was 0
	s.batch.Records = record.AppendTo(s.batch.Records[:0])
	s.batch.FirstTimestamp = time.Now().UnixMilli()
	s.batch.MaxTimestamp = s.batch.FirstTimestamp
	s.encoded = s.batch.AppendTo(s.encoded[:0])
	const lengthAt, checksumAt = 8, 17
	binary.BigEndian.PutUint32(s.encoded[lengthAt:], uint32(len(s.encoded)-lengthAt-4))
	binary.BigEndian.PutUint32(s.encoded[checksumAt:], crc32.Checksum(s.encoded[checksumAt+4:], castagnoli))
	s.request.Topics[0].Partitions[0].Records = s.encoded
	response, err := ask[*kmsg.ProduceResponse](s.wire, &s.request)
	if err == nil {
		err = kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	}
	if err == nil {
		s.batch.FirstSequence++
	}
	return err
}
