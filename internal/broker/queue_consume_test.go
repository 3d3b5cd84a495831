package broker

import (
	"log/slog"
	"testing"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
	"github.com/millrace-io/millrace/internal/queue"
)

func TestAPatternLeavesOutForbiddenTopicsUntilTheyAreAllowed(t *testing.T) {
	ctx := t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	cat, err := catalog.Load(ctx, meta.NewMemory(), slog.New(slog.DiscardHandler))
	must(err)
	defer cat.Close()
	topics := []string{"logs.a", "logs.b", "logs.c"}
	for _, name := range topics {
		must(cat.Topics.Put(ctx, &catalog.Topic{Name: DefaultNamespace + "/" + name, Partitions: 1}))
	}
	reader := &Caller{broker: &Broker{config: Config{Catalog: cat}}, principal: access.Principal{Name: "reader", External: true}, namespace: DefaultNamespace}
	var feed queue.Feed
	for i, name := range topics {
		_, err := cat.Commit(ctx, nil, cat.ACLs.Put(access.ACL{
			Scope: DefaultNamespace, Subject: access.UserSubject + "reader", Host: access.Any,
			Grant: access.Grant{Action: access.Read, Kind: access.Topic, Name: name},
		}))
		if must(err); feed == nil {
			feed, err = reader.Queues().feed(ctx, Source{Expression: `logs\..*`, Transient: &catalog.Terms{}}, queue.Consumer{ID: "1"})
			must(err)
		}
		if subs, err := feed(); err != nil || len(subs) != i+1 {
			t.Fatalf("with %d topics allowed, the pattern reads %d: %v", i+1, len(subs), err)
		}
	}
}
