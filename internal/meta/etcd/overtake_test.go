package etcd

import (
	"context"
	"errors"
	"log/slog"
	"testing"
)

func TestWriteThatGetsNoAnswerIsGivenUpOnceOvertaken(t *testing.T) {
	logger := slog.New(slog.DiscardHandler)
	m, err := Found(MemberConfig{Dir: t.TempDir(), Addr: "127.0.0.1:0", Logger: logger}, func(uint64) error { return nil })
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	before := m.Revision()
	err = (&Store{prefix: DefaultPrefix}).unlessOvertaken(t.Context(), m.client, func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	})
	if !errors.Is(err, errOvertaken) || m.Revision() != before {
		t.Fatalf("got %v, and the revision went from %d to %d", err, before, m.Revision())
	}
}
