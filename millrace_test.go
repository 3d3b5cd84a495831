package millrace_test

import (
	"context"
	"errors"
	"runtime"
	"runtime/pprof"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace"
	"github.com/millrace-io/millrace/millracetest"
)

func publish(t *testing.T, server *millrace.Server) (offset int64) {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(server.KafkaAddr()), kgo.AllowAutoTopicCreation())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	record, err := client.ProduceSync(ctx, &kgo.Record{Topic: "orders", Value: []byte("17")}).First()
	if err != nil {
		t.Fatal(err)
	}
	return record.Offset
}

func TestDataDirIsLockedAndOutlivesTheServer(t *testing.T) {
	config := millrace.Config{DataDir: t.TempDir()}
	first := millracetest.StartWith(t, config)
	publish(t, first)
	if _, err := millrace.Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), "in use by another server") {
		t.Fatalf("a second server in the same directory: %v", err)
	}
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	if offset := publish(t, millracetest.StartWith(t, config)); offset != 1 {
		t.Fatalf("the second record has offset %d", offset)
	}
}

func TestCloseLeavesNoGoroutineBehind(t *testing.T) {
	before := runtime.NumGoroutine()
	for range 3 {
		server := millracetest.Start(t)
		publish(t, server)
		if err := server.Close(); err != nil {
			t.Fatal(err)
		}
	}
	// Libraries start a few that last, once in a process. A leak would be three.
	for deadline := time.Now().Add(20 * time.Second); runtime.NumGoroutine() >= before+3; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			_ = pprof.Lookup("goroutine").WriteTo(t.Output(), 1)
			t.Fatalf("%d goroutines have become %d", before, runtime.NumGoroutine())
		}
	}
}

func TestStartRefusesBadSettingsAndAnEndedContext(t *testing.T) {
	if _, err := millrace.Start(t.Context(), millrace.Config{MemoryBytes: 1}); err == nil || !strings.Contains(err.Error(), "16MiB") {
		t.Errorf("a budget of one byte: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := millrace.Start(ctx, millrace.Config{}); !errors.Is(err, context.Canceled) {
		t.Errorf("an ended context: %v", err)
	}
}
