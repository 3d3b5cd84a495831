// Package millracetest starts a real Millrace server for a test:
//
//	func TestOrders(t *testing.T) {
//		server := millracetest.Start(t)
//		client, err := kgo.NewClient(kgo.SeedBrokers(server.KafkaAddr()))
//		...
//	}
//
// Each server has its own ports and data, so tests may run in parallel.
package millracetest

import (
	"log/slog"
	"testing"

	"github.com/millrace-io/millrace"
)

// Start returns a ready server that is closed, and its data deleted, when the
// test ends. Its warnings go to the test's log.
func Start(t testing.TB) *millrace.Server {
	t.Helper()
	return StartWith(t, millrace.Config{})
}

// StartWith is Start with settings. To test a restart, give a DataDir, close the
// server and start another.
func StartWith(t testing.TB, config millrace.Config) *millrace.Server {
	t.Helper()
	if config.Logger == nil {
		config.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	}
	server, err := millrace.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	return server
}
