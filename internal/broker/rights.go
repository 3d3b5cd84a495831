package broker

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/queue"
)

// rulebook indexes the catalog's ACLs and roles, once for each change to them.
type rulebook struct {
	mu      sync.Mutex
	version uint64
	rules   *access.Rules
}

func (b *Broker) rules() *access.Rules {
	book, cat := &b.rulebook, b.config.Catalog
	book.mu.Lock()
	defer book.mu.Unlock()
	// An era would not do: any user can end one at will, by logging in.
	if version := cat.ACLs.Version() + cat.Roles.Version(); book.rules == nil || version != book.version {
		book.version, book.rules = version, access.NewRules(cat.ACLs.Values(), cat.Roles.Values())
	}
	return book.rules
}

// rightsUnder gives nothing to a user who has been deleted.
func (b *Broker) rightsUnder(rules *access.Rules, who access.Principal) access.Rights {
	if who.External || who.Unrestricted() {
		return rules.For(who, nil)
	}
	user := b.config.Catalog.Users.Get(who.FullName())
	if !user.Exists() {
		return access.Rights{}
	}
	return rules.For(who, user.Value.Roles)
}

// rights is a caller's, for one era.
type rights struct {
	access.Rights
	era *catalog.Era
	// homeless says that the caller's namespace does not exist.
	homeless bool
	// topics remembers recent answers, each a topic's id above its access.Set. An
	// id's name never changes, so they hold for the whole era.
	topics [32]atomic.Uint64
}

const setBits = 16

func (c *Caller) currentRights() *rights {
	era := c.broker.config.Catalog.Era()
	r := c.rights.Load()
	if r == nil || r.era != era {
		r = &rights{Rights: c.broker.rightsUnder(c.broker.rules(), c.principal), era: era, homeless: !c.broker.hasNamespace(c.namespace)}
		c.rights.Store(r)
	}
	return r
}

// exempt reports whether there is nothing to check. Even without logins, no
// client may change the audit topic.
func (c *Caller) exempt() bool {
	return c.checked || c.principal.Unrestricted() && c.namespace != AuditNamespace
}

// Resource returns the topic, group or transactional id of that name in the
// caller's namespace.
func (c *Caller) Resource(kind access.Kind, name string) access.Resource {
	return access.Resource{Kind: kind, Scope: c.namespace, Name: name}
}

// Allowed returns what the caller may do to a resource. Use it to choose what to
// show, and Check to refuse.
func (c *Caller) Allowed(to access.Resource) access.Set {
	if c.checked || c.principal.Unrestricted() && to.Scope != AuditNamespace {
		return access.Everything
	}
	r := c.currentRights()
	if to.Kind.Named() && r.homeless {
		return 0
	}
	allowed, denied := r.On(governing(to))
	switch {
	case to.Scope == AuditNamespace:
		return inAuditNamespace(to.Kind, allowed&^denied)
	case to.Kind == access.Tenant && to.Scope != "":
		// A right over all tenants stands, whatever one of them has denied.
		return allowed&^denied | c.Allowed(access.OnTenant(""))
	case to.Kind != access.Topic:
	case catalog.InternalTopic(to.Name) != nil && c.principal.Tenant != "":
		allowed &= describing // every tenant's coordinators share these
	default:
		for source := range deadLetterSources(to.Name) {
			_, also := r.On(access.Resource{Kind: access.Topic, Scope: to.Scope, Name: source})
			denied |= also & (describing | access.SetOf(access.Read))
		}
	}
	return allowed &^ denied
}

var describing = access.SetOf(access.Describe, access.DescribeConfigs)

// governing returns the resource whose grants decide for another.
func governing(to access.Resource) access.Resource {
	if to.Scope == AuditNamespace {
		return access.Resource{Kind: access.Audit}
	}
	return to
}

// deadLetterSources yields each topic whose dead letters could have a default
// topic of this name. Whoever is denied those messages is denied their copies.
func deadLetterSources(name string) func(yield func(string) bool) {
	return func(yield func(string) bool) {
		rest, ok := strings.CutPrefix(name, queue.DeadLetterPrefix)
		for i := 0; ok && i < min(len(rest), MaxNameBytes); i++ {
			if rest[i] == '.' && !yield(rest[:i]) {
				return
			}
		}
	}
}

// Check fails with an *access.DeniedError, which it audits, unless the caller may
// do something.
func (c *Caller) Check(action access.Action, to access.Resource) error {
	if c.Allowed(to).Has(action) {
		return nil
	}
	return c.deny(action, to)
}

func (c *Caller) deny(action access.Action, to access.Resource) *access.DeniedError {
	c.broker.Audit(access.Event{
		Type: access.Denied, By: c.principal, Action: string(action), Scope: to.Scope, Target: strings.TrimSpace(string(to.Kind) + " " + to.Name),
	})
	// The name may lie in a buffer that is about to be reused.
	to.Name = strings.Clone(to.Name)
	return &access.DeniedError{Action: action, Resource: to}
}

func (c *Caller) check(action access.Action, kind access.Kind, name string) error {
	if c.exempt() {
		return nil
	}
	return c.Check(action, c.Resource(kind, name))
}

func (c *Caller) may(action access.Action, kind access.Kind, name string) bool {
	return c.exempt() || c.Allowed(c.Resource(kind, name)).Has(action)
}

// CheckHere is Check on the caller's namespace itself.
func (c *Caller) CheckHere(action access.Action) error {
	return c.Check(action, access.OnNamespace(c.namespace))
}

// mayUse is may for a topic's id, and false for one of another namespace. It is
// on the path of every batch, so it does not allocate.
func (c *Caller) mayUse(action access.Action, id partition.TopicID) bool {
	if c.exempt() {
		return true
	}
	r := c.currentRights()
	slot := &r.topics[int(id%partition.TopicID(len(r.topics)))]
	known := slot.Load()
	if known>>setBits != uint64(id) {
		topic := c.broker.config.Catalog.TopicByID(id)
		if topic == nil || !c.isHere(topic) {
			return false
		}
		known = uint64(id)<<setBits | uint64(c.Allowed(c.Resource(access.Topic, topic.ShortName())))
		slot.Store(known)
	}
	return access.Set(known).Has(action)
}

// checkTopic is check for a topic's id. One of another namespace seems deleted.
func (c *Caller) checkTopic(action access.Action, id partition.TopicID) error {
	if c.mayUse(action, id) {
		return nil
	}
	topic := c.broker.config.Catalog.TopicByID(id)
	if topic == nil || !c.isHere(topic) {
		return partition.ErrDeleted
	}
	denial := c.deny(action, c.Resource(access.Topic, topic.ShortName()))
	if !c.mayUse(access.Describe, id) {
		denial.Name = ""
	}
	return denial
}

// checkPartitions is checkTopic for each of ids.
func (c *Caller) checkPartitions(action access.Action, ids []partition.ID) error {
	for _, id := range ids {
		if err := c.checkTopic(action, id.Topic); err != nil {
			return err
		}
	}
	return nil
}

// reach is access.Rights' Reach, for the topics of the caller's namespace.
func (c *Caller) reach(action access.Action) (some, all bool) {
	if c.exempt() || c.namespace == AuditNamespace {
		may := c.may(action, access.Topic, access.Any)
		return may, may
	}
	if r := c.currentRights(); !r.homeless {
		return r.Reach(action, access.Topic, c.namespace)
	}
	return false, false
}

// visible removes the items that the caller may not describe.
func visible[T any](c *Caller, kind access.Kind, items []T, name func(T) string) []T {
	if c.exempt() {
		return items
	}
	return slices.DeleteFunc(items, func(item T) bool { return !c.may(access.Describe, kind, name(item)) })
}

// auditChange is Audit for something named in the caller's namespace.
func (c *Caller) auditChange(action string, kind access.Kind, name, format string, args ...any) {
	if c.broker.config.Audit {
		c.Audit(action, c.namespace, string(kind)+" "+name, fmt.Sprintf(format, args...))
	}
}
