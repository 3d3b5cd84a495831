//go:build linux

package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/record"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// served is what a producer needs to create a topic and write to it.
var served = []kmsg.ApiVersionsResponseApiKey{
	{ApiKey: kmsg.Produce.Int16(), MinVersion: 3, MaxVersion: 11},
	{ApiKey: kmsg.ListOffsets.Int16(), MinVersion: 1, MaxVersion: 7},
	{ApiKey: kmsg.Metadata.Int16(), MinVersion: 1, MaxVersion: 9},
	{ApiKey: kmsg.ApiVersions.Int16(), MaxVersion: kmsg.NewPtrApiVersionsRequest().MaxVersion()},
	{ApiKey: kmsg.CreateTopics.Int16(), MaxVersion: 4},
	{ApiKey: kmsg.InitProducerID.Int16(), MaxVersion: 4},
}

type server struct {
	log     *commitLog
	address *net.TCPAddr

	mu        sync.Mutex
	topics    map[string][]int64 // each partition's next offset
	producers int64
}

// handle appends a request's answer to out, and says whether the request must
// be durable before that answer is sent.
func (s *server) handle(frame, out []byte) (answer []byte, logged bool, err error) {
	reader := kbin.Reader{Src: frame}
	key, version, correlation := reader.Int16(), reader.Int16(), reader.Int32()
	reader.NullableString()
	request := kmsg.RequestForKey(key)
	if request == nil {
		return nil, false, fmt.Errorf("unknown request %d", key)
	}
	if request.SetVersion(version); request.IsFlexible() {
		kmsg.SkipTags(&reader)
	}
	if err := request.ReadFrom(reader.Src); err != nil {
		return nil, false, err
	}
	response, err := s.respond(request)
	if err != nil {
		return nil, false, err
	}
	response.SetVersion(version)
	out = kbin.AppendInt32(append(out, 0, 0, 0, 0), correlation)
	if response.IsFlexible() && key != kmsg.ApiVersions.Int16() {
		out = append(out, 0)
	}
	out = response.AppendTo(out)
	binary.BigEndian.PutUint32(out, uint32(len(out)-4))
	return out, key == kmsg.Produce.Int16(), nil
}

func (s *server) respond(request kmsg.Request) (kmsg.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch request := request.(type) {
	case *kmsg.ProduceRequest:
		return s.produce(request)
	case *kmsg.MetadataRequest:
		return s.metadata(request), nil
	case *kmsg.ListOffsetsRequest:
		return s.endOffsets(request)
	case *kmsg.CreateTopicsRequest:
		return s.createTopics(request), nil
	case *kmsg.InitProducerIDRequest:
		s.producers++
		return &kmsg.InitProducerIDResponse{ProducerID: s.producers}, nil
	case *kmsg.ApiVersionsRequest:
		response := kmsg.NewPtrApiVersionsResponse()
		response.ApiKeys = served
		return response, nil
	}
	return nil, fmt.Errorf("%s is not served", kmsg.NameForKey(request.Key()))
}

var errNoPartition = errors.New("no such partition")

func (s *server) produce(request *kmsg.ProduceRequest) (kmsg.Response, error) {
	response := kmsg.NewPtrProduceResponse()
	for _, topic := range request.Topics {
		next := s.topics[topic.Topic]
		answers := make([]kmsg.ProduceResponseTopicPartition, len(topic.Partitions))
		for i, p := range topic.Partitions {
			if p.Partition < 0 || int(p.Partition) >= len(next) {
				return nil, errNoPartition
			}
			batch := record.Batch(p.Records)
			if len(batch) < record.HeaderBytes || crc32.Checksum(batch[record.ChecksummedFrom:], castagnoli) != batch.CRC() {
				return nil, errors.New("a batch fails its checksum")
			}
			answers[i].Default()
			answers[i].Partition, answers[i].BaseOffset = p.Partition, next[p.Partition]
			next[p.Partition] += int64(batch.Offsets())
		}
		response.Topics = append(response.Topics, kmsg.ProduceResponseTopic{Topic: topic.Topic, Partitions: answers})
	}
	return response, nil
}

func (s *server) metadata(request *kmsg.MetadataRequest) kmsg.Response {
	response := kmsg.NewPtrMetadataResponse()
	response.ControllerID = 0
	response.Brokers = []kmsg.MetadataResponseBroker{{Host: s.address.IP.String(), Port: int32(s.address.Port)}}
	for _, asked := range request.Topics {
		topic := kmsg.MetadataResponseTopic{Topic: asked.Topic, ErrorCode: kerr.UnknownTopicOrPartition.Code}
		if asked.Topic != nil {
			for i := range s.topics[*asked.Topic] {
				topic.ErrorCode = 0
				topic.Partitions = append(topic.Partitions, kmsg.MetadataResponseTopicPartition{Partition: int32(i), Replicas: []int32{0}, ISR: []int32{0}})
			}
		}
		response.Topics = append(response.Topics, topic)
	}
	return response
}

func (s *server) endOffsets(request *kmsg.ListOffsetsRequest) (kmsg.Response, error) {
	response := kmsg.NewPtrListOffsetsResponse()
	for _, topic := range request.Topics {
		next, answer := s.topics[topic.Topic], kmsg.ListOffsetsResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			if p.Partition < 0 || int(p.Partition) >= len(next) {
				return nil, errNoPartition
			}
			if p.Timestamp != -1 {
				return nil, errors.New("only end offsets are served")
			}
			answer.Partitions = append(answer.Partitions, kmsg.ListOffsetsResponseTopicPartition{Partition: p.Partition, Timestamp: -1, Offset: next[p.Partition]})
		}
		response.Topics = append(response.Topics, answer)
	}
	return response, nil
}

func (s *server) createTopics(request *kmsg.CreateTopicsRequest) kmsg.Response {
	response := kmsg.NewPtrCreateTopicsResponse()
	for _, topic := range request.Topics {
		answer := kmsg.CreateTopicsResponseTopic{Topic: topic.Topic}
		if s.topics[topic.Topic] != nil {
			answer.ErrorCode = kerr.TopicAlreadyExists.Code
		} else {
			s.topics[topic.Topic] = make([]int64, max(1, topic.NumPartitions))
		}
		response.Topics = append(response.Topics, answer)
	}
	return response
}
