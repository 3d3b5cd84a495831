package cli_test

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/api"
)

func TestStorageErrorIsAFullDiskOnlyIfOneIsFull(t *testing.T) {
	t.Parallel()
	var full atomic.Bool
	kafka := startFailingBroker(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var answer any = api.Topic{Name: "a", Partitions: 1, Settings: []api.Setting{{Name: "max.message.bytes", Value: "1000"}}}
		switch r.URL.Path {
		case "/v1/server":
			answer = api.Server{Kafka: []string{kafka}}
		case "/v1/nodes":
			answer = api.NodeList{Nodes: []api.Node{{ID: 7, Up: true, Disks: []api.Disk{{}, {Full: full.Load()}}}}}
		}
		_ = json.NewEncoder(w).Encode(answer)
	}))
	defer server.Close()
	sh := shell{t, server.URL}
	if _, _, err := sh.try("x\n", "produce a"); err == nil || strings.Contains(err.Error(), "full") || !strings.Contains(err.Error(), "millrace status") {
		t.Errorf("with room on every disk: %v", err)
	}
	full.Store(true)
	sh.fails("x\n", "produce a", 1, "node 7 is full", "Nothing was published")
}

// startFailingBroker stands in for a node whose storage refuses every batch for
// topic a. It speaks only versions that have no tagged fields.
func startFailingBroker(t *testing.T) (address string) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	answer := func(key kmsg.Key) kmsg.Response {
		switch key {
		case kmsg.ApiVersions:
			return &kmsg.ApiVersionsResponse{ApiKeys: []kmsg.ApiVersionsResponseApiKey{
				{ApiKey: int16(kmsg.Produce), MaxVersion: 7}, {ApiKey: int16(kmsg.Metadata), MaxVersion: 7}, {ApiKey: int16(kmsg.InitProducerID)},
				{ApiKey: int16(kmsg.SASLHandshake), MaxVersion: 1}, {ApiKey: int16(kmsg.SASLAuthenticate)},
			}}
		case kmsg.Metadata:
			return &kmsg.MetadataResponse{
				Brokers: []kmsg.MetadataResponseBroker{{Host: "127.0.0.1", Port: int32(listener.Addr().(*net.TCPAddr).Port)}},
				Topics:  []kmsg.MetadataResponseTopic{{Topic: new("a"), Partitions: []kmsg.MetadataResponseTopicPartition{{}}}},
			}
		case kmsg.Produce:
			return &kmsg.ProduceResponse{Topics: []kmsg.ProduceResponseTopic{
				{Topic: "a", Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: kerr.KafkaStorageError.Code}}},
			}}
		}
		return key.Response()
	}
	serve := func(conn net.Conn) {
		defer conn.Close()
		for size := int32(0); binary.Read(conn, binary.BigEndian, &size) == nil; {
			request := kbin.Reader{Src: make([]byte, size)}
			if _, err := io.ReadFull(conn, request.Src); err != nil {
				return
			}
			response := answer(kmsg.Key(request.Int16()))
			response.SetVersion(request.Int16())
			body := response.AppendTo(kbin.AppendInt32(nil, request.Int32()))
			_, _ = conn.Write(append(kbin.AppendInt32(nil, int32(len(body))), body...))
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return listener.Addr().String()
}
