package cli

import (
	"context"
	"fmt"

	"github.com/millrace-io/millrace/internal/api"
)

// These are the verbs of sub for a Kafka group.

func (a *app) describeGroup(ctx context.Context, client *api.Client, n named) error {
	detail, err := client.Subscription(ctx, n.name)
	if err != nil {
		return err
	}
	if a.wantsJSON() {
		return a.printJSON(detail)
	}
	cursors := newTable("TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "BEHIND", "MEMBER")
	for _, c := range detail.Partitions {
		if c.Error != "" {
			a.notef("Partition %d of %s did not answer: %s", c.Partition, c.Topic, c.Error)
			cursors.add(c.Topic, c.Partition, offsetCell(c.Committed), "", "", "", c.Member)
		} else {
			cursors.add(c.Topic, c.Partition, offsetCell(c.Committed), c.End, c.Lag, lagTime(c.LagSeconds), c.Member)
		}
	}
	tables := []*table{subscriptionTable(detail.Subscription), cursors}
	if len(detail.Members) > 0 {
		tables = append(tables, memberTable(detail.Members))
	}
	return a.printTables(tables...)
}

func (a *app) seekGroup(ctx context.Context, client *api.Client, name string, seek api.Seek, consent consent) error {
	result, err := client.Seek(ctx, name, seek, true)
	if err != nil {
		return err
	}
	var again, skipped int64
	for _, move := range result.Moves {
		if move.Before >= 0 {
			again += max(move.Before-move.After, 0)
			skipped += max(move.After-move.Before, 0)
		}
	}
	proceed, err := a.confirm(ctx, consent, fmt.Sprintf("move subscription %s in %s, to read %s again and skip %d",
		name, counted(len(result.Moves), "partition"), counted(again, "message"), skipped))
	if proceed {
		result, err = client.Seek(ctx, name, seek, false)
	}
	if err != nil {
		return err
	}
	if a.wantsJSON() {
		return a.printJSON(result)
	}
	t := newTable("TOPIC", "PARTITION", "BEFORE", "AFTER")
	for _, move := range result.Moves {
		t.add(move.Topic, move.Partition, offsetCell(move.Before), move.After)
	}
	return a.printTables(t)
}

func (a *app) deleteGroup(ctx context.Context, client *api.Client, n named, consent consent) error {
	deletion, err := client.DeleteSubscription(ctx, n.name, true)
	if err != nil {
		return err
	}
	detail, err := client.Subscription(ctx, n.name)
	if err != nil {
		return err
	}
	proceed, err := a.confirm(ctx, consent, fmt.Sprintf("delete subscription %s and its place in %s, with %s unread",
		n.name, counted(len(detail.Partitions), "partition"), counted(detail.Lag, "message")))
	if proceed {
		deletion, err = client.DeleteSubscription(ctx, n.name, false)
	}
	if err != nil {
		return err
	}
	return a.printDeletion("subscription", deletion)
}

func memberTable(members []api.Member) *table {
	t := newTable("MEMBER", "INSTANCE", "CLIENT", "HOST", "ASSIGNED")
	for _, m := range members {
		t.add(m.ID, m.InstanceID, m.ClientID, m.Host, partitionsCell(m.Assignment))
	}
	return t
}
