package scale_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-io/millrace/test/internal/proc"
)

// A flood is connections that each repeat one Produce request without waiting for
// answers. That costs far less than serving it does.
type flood struct {
	connections int
	// A request has one batch, of one record, for each of the first partitions.
	batches, batchBytes int
	compressed          bool
}

type floodTally struct{ records, bytes, fetched atomic.Int64 }

const (
	floodVersion = 7
	// unreadPartition has the compressed batches, of which one fetch would expand to gigabytes.
	unreadPartition = 32
)

func (f flood) frame(topic string) []byte {
	record := kmsg.Record{Value: make([]byte, f.batchBytes)}
	record.Length = int32(len(record.AppendTo(nil)) - 1) // less the length, which was 0
	now := time.Now().UnixMilli()
	batch := kmsg.RecordBatch{Magic: 2, NumRecords: 1, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, FirstTimestamp: now, MaxTimestamp: now, Records: record.AppendTo(nil)}
	partition := int32(0)
	if f.compressed {
		batch.Attributes, batch.Records, partition = 4, zstd.EncodeTo(nil, batch.Records), unreadPartition
	}
	encoded := batch.AppendTo(nil)
	const lengthAt, checksumAt = 8, 17
	binary.BigEndian.PutUint32(encoded[lengthAt:], uint32(len(encoded)-lengthAt-4))
	binary.BigEndian.PutUint32(encoded[checksumAt:], crc32.Checksum(encoded[checksumAt+4:], crc32.MakeTable(crc32.Castagnoli)))
	to := kmsg.ProduceRequestTopic{Topic: topic}
	for i := range int32(f.batches) {
		to.Partitions = append(to.Partitions, kmsg.ProduceRequestTopicPartition{Partition: partition + i, Records: encoded})
	}
	request := kmsg.ProduceRequest{Version: floodVersion, Acks: -1, TimeoutMillis: 60_000, Topics: []kmsg.ProduceRequestTopic{to}}
	return new(kmsg.RequestFormatter).AppendRequest(nil, &request, 0)
}

// pour writes frame until ctx ends, and returns once every copy is acknowledged.
func (f flood) pour(ctx context.Context, address string, frame []byte, tally *floodTally) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	depth := sized(2, 8)
	if f.compressed {
		depth = 1 // or the socket would hold minutes of work
	}
	unanswered := make(chan struct{}, depth)
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error {
		defer close(unanswered)
		for ctx.Err() == nil {
			select {
			case unanswered <- struct{}{}:
				if _, err := conn.Write(frame); err != nil {
					return err
				}
			case <-ctx.Done():
			}
		}
		return nil
	})
	tasks.Go(func() error {
		defer conn.Close()
		for range unanswered {
			if err := readAcknowledgement(conn); err != nil {
				return fmt.Errorf("%+v: %w", f, err)
			}
			tally.records.Add(int64(f.batches))
			tally.bytes.Add(int64(len(frame)))
		}
		return nil
	})
	return tasks.Wait()
}

func readAcknowledgement(conn net.Conn) error {
	_ = conn.SetReadDeadline(time.Now().Add(proc.Patience)) // if it fails, so does the read
	var head struct{ Size, CorrelationID int32 }
	if err := binary.Read(conn, binary.BigEndian, &head); err != nil {
		return err
	}
	body, response := make([]byte, head.Size-4), kmsg.ProduceResponse{Version: floodVersion}
	if _, err := io.ReadFull(conn, body); err != nil {
		return err
	}
	if err := response.ReadFrom(body); err != nil {
		return err
	}
	for _, p := range response.Topics[0].Partitions {
		if p.ErrorCode != 0 {
			return kerr.ErrorForCode(p.ErrorCode)
		}
	}
	return nil
}
