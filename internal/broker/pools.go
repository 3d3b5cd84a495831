package broker

import (
	"context"
	"errors"
	"fmt"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
	"github.com/millrace-io/millrace/internal/words"
)

// ErrPin refuses a pin that the cluster could not honour.
var ErrPin = errors.New("the pin cannot be changed")

// PinState is a tenant's pin, which names no pool if it has none.
type PinState struct {
	catalog.Pin
	// Outside counts the topics that were created without a pin. They share shards
	// and ledgers with other tenants' topics, so no pin can move them.
	Outside int
}

// Pools returns the pools that a topic is confined to. An empty name stands for
// the shared nodes.
func (c *Caller) Pools(topic *catalog.Topic) (brokers, storage string) {
	return c.broker.config.Catalog.Pools().Of(topic.Class)
}

// Pin returns a tenant's.
func (c *Caller) Pin(ctx context.Context, tenant string) (PinState, error) {
	if err := c.FindSubject(ctx, catalog.Subject{Scope: catalog.TenantQuota, Name: tenant}); err != nil {
		return PinState{}, err
	}
	return c.broker.pinState(tenant), nil
}

func (b *Broker) pinState(tenant string) PinState {
	state := PinState{Pin: b.config.Catalog.Pins.Get(tenant).Value}
	state.Tenant = tenant
	for topic := range b.config.Catalog.Topics.Ascend(tenant+"/", "") {
		if topic.Class.Tenant == "" {
			state.Outside++
		}
	}
	return state
}

// SetPin pins a tenant or, if pin names no pool, unpins it. Whatever is then in the
// wrong place moves in the background. A first pin is refused while the tenant has
// topics that it cannot move, unless they are to be left.
func (c *Caller) SetPin(ctx context.Context, pin catalog.Pin, leaveExisting bool) (PinState, error) {
	b, cat := c.broker, c.broker.config.Catalog
	if err := c.Check(access.AlterConfigs, access.OnTenant("")); err != nil {
		return PinState{}, err
	}
	if err := b.sync(ctx); err != nil {
		return PinState{}, err
	}
	for {
		unchanged, turn := cat.PinsTurn()
		conditions, err := b.tenantStays(pin.Tenant)
		if err != nil {
			return PinState{}, err
		}
		was, pools := b.pinState(pin.Tenant), cat.Pools()
		if was.Pin == pin {
			return was, nil
		}
		if err := b.checkPins(pools, pools.With(pin), pin.Tenant); err != nil {
			return PinState{}, fmt.Errorf("%w: %w", ErrPin, err)
		}
		if !pools.Pinned(pin.Tenant) && was.Outside > 0 && !leaveExisting {
			return PinState{}, fmt.Errorf("%w: tenant %s has %s whose messages lie among other tenants' and cannot move; delete them, or choose to leave existing topics on the shared nodes",
				ErrPin, pin.Tenant, words.Count(was.Outside, "topic"))
		}
		op, action := cat.Pins.Put(pin), "pin tenant"
		if pin.Brokers == "" && pin.Storage == "" {
			op, action = cat.Pins.Delete(pin.Tenant), "unpin tenant"
		}
		switch _, err = cat.Commit(ctx, append(conditions, unchanged), op, turn); {
		case err == nil:
			b.config.Logger.Info("changed a tenant's pools", "tenant", pin.Tenant, "brokers", pin.Brokers, "storage", pin.Storage)
			c.Audit(action, pin.Tenant, "tenant "+pin.Tenant, fmt.Sprintf("brokers=%q storage=%q", pin.Brokers, pin.Storage))
			return PinState{pin, was.Outside}, nil
		case !errors.Is(err, meta.ErrConflict):
			return PinState{}, unavailable(err)
		}
	}
}

// checkPins refuses a change that takes from any class the nodes that it needs.
func (b *Broker) checkPins(before, after catalog.Pools, tenant string) error {
	own := catalog.DefaultClass
	own.Tenant = tenant
	if after.Pinned(tenant) {
		if err := b.checkHome(after, own); err != nil {
			return err
		}
	}
	classes := map[catalog.Class]bool{catalog.DefaultClass: true}
	for topic := range b.config.Catalog.Topics.Ascend("", "") {
		if !classes[topic.Class] && after.Reserved(topic.Class.Pool) {
			return fmt.Errorf("topic %s has pool=%s, so that pool cannot be reserved", topic.Name, topic.Class.Pool)
		}
		classes[topic.Class] = true
	}
	for class := range classes {
		// A class that is short of nodes already is no reason to refuse.
		if err := b.checkHome(after, class); err != nil && b.homeOf(after, class) != b.homeOf(before, class) {
			return err
		}
	}
	return nil
}

// home counts the members of the cluster that a class may use, running or not.
type home struct{ brokers, storage int }

func (b *Broker) homeOf(pools catalog.Pools, class catalog.Class) (h home) {
	for _, n := range b.config.Catalog.Nodes.Values() {
		if pools.MayLead(class, n) {
			h.brokers++
		}
		if pools.MayStore(class, n) {
			h.storage++
		}
	}
	return h
}

// checkHome requires a broker for a class, and a storage node for each replica.
func (b *Broker) checkHome(pools catalog.Pools, class catalog.Class) error {
	where := func(pool string) string {
		if pool == "" {
			return "the shared part of the cluster, which also keeps every tenant's groups and transactions,"
		}
		return fmt.Sprintf("pool %.100q", pool)
	}
	brokers, storage := pools.Of(class)
	h, width := b.homeOf(pools, class), min(class.Replicas, b.config.Catalog.Cluster.Get(catalog.Only).Value.Width)
	switch {
	case h.brokers == 0:
		return fmt.Errorf("%s would have no broker", where(brokers))
	case h.storage < width && class.Durability != catalog.Memory:
		return fmt.Errorf("%s would have %s for %s", where(storage), words.Count(h.storage, "storage node"), words.Count(width, "replica"))
	}
	return nil
}

// newJudge holds new topics and partitions to their namespace, and their tenant's pin and quotas.
func (b *Broker) newJudge() catalog.Judge {
	growth := b.config.Quotas.Growth()
	return func(before, after *catalog.Topic) error {
		if before == nil && after.Class.Tenant == "" && b.config.Catalog.Pools().Pinned(access.TenantOf(after.Name)) {
			return unavailable(errors.New("the tenant has just been pinned, so the topic was not created; try again"))
		}
		if before == nil {
			if err := b.judgeHome(after); err != nil {
				return err
			}
		}
		return growth(before, after)
	}
}

// place gives a new topic of a pinned tenant a class of the tenant's own, and
// refuses a topic that has nowhere to go.
func (b *Broker) place(topic *catalog.Topic) error {
	pools, class, tenant := b.config.Catalog.Pools(), &topic.Class, access.TenantOf(topic.Name)
	switch {
	case class.Pool != "" && pools.Pinned(tenant):
		return fmt.Errorf("%w: tenant %s is pinned, so its topics cannot choose a pool", ErrInvalidSetting, tenant)
	case pools.Reserved(class.Pool):
		return fmt.Errorf("%w: pool %q is reserved", ErrInvalidSetting, class.Pool)
	case pools.Pinned(tenant):
		class.Tenant = tenant
	case class.Pool == "" && !pools.Any():
		return nil
	}
	err := b.checkHome(pools, *class)
	switch {
	case err == nil:
		return nil
	case class.Pool != "":
		return fmt.Errorf("%w: %w", ErrInvalidSetting, err)
	}
	return fmt.Errorf("%w: %w", ErrInvalidReplicas, err)
}
