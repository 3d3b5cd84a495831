// Package quota meters what tenants, namespaces and users use, and says when a
// client must wait or be refused. It only counts and decides: broker.Caller
// charges an Account, and each protocol gives the delay in its own way.
//
// A limit is for the whole cluster. Each broker has a token bucket for each rate,
// which fills at that broker's share of the limit. Brokers tell each other what
// they use a few times a second, and each works out its own share from that, so
// nothing passes through the metadata store and no node is in charge.
//
// Work is charged after the fact and may put a bucket in debt, so a batch of any
// size gets through, and the wait that follows pays for it.
//
// Locks nest in this order: the catalog's, Meters.mu, meter.mu.
package quota

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/words"
)

// Resource is something that a quota limits.
type Resource int

// The first four are rates, each a second.
const (
	BytesIn Resource = iota
	MessagesIn
	BytesOut
	MessagesOut
	Storage
	Topics
	Partitions
	Connections

	rates     = Storage
	resources = Connections + 1
)

var resourceNames = [resources]string{"bytesIn", "messagesIn", "bytesOut", "messagesOut", "storage", "topics", "partitions", "connections"}

func (r Resource) String() string { return resourceNames[r] }

// amount puts a quantity of the resource in words.
func (r Resource) amount(n int64) string {
	switch r {
	case BytesIn, BytesOut:
		return words.Bytes(n) + " a second"
	case MessagesIn, MessagesOut:
		return words.Count(n, "message") + " a second"
	case Storage:
		return words.Bytes(n) + " of storage"
	}
	return words.Count(n, strings.TrimSuffix(r.String(), "s"))
}

// AppliesTo reports whether a scope can limit the resource. Topics and what they
// store belong to a namespace, and to no user.
func (r Resource) AppliesTo(scope catalog.QuotaScope) bool {
	return scope != catalog.UserQuota || r < rates || r == Connections
}

// Flow is a direction in which messages pass.
type Flow int

// In is publishing, and Out every kind of delivery.
const (
	In Flow = iota
	Out
	flows
)

func (f Flow) bytes() Resource    { return Resource(2 * f) }
func (f Flow) messages() Resource { return Resource(2*f + 1) }

func (f Flow) String() string { return [flows]string{"in", "out"}[f] }

var (
	// ErrThrottled is what a Throttled wraps.
	ErrThrottled = errors.New("throttled")
	// ErrExceeded refuses what would pass a limit on storage, topics, partitions or
	// connections. Waiting does not help until something is deleted or closed.
	ErrExceeded = errors.New("quota exceeded")
	// ErrInvalid refuses a quota.
	ErrInvalid = errors.New("invalid quota")
)

// Throttled says that a rate has been used up, and for how long.
type Throttled struct { //nolint:errname // It reads as the state that it reports.
	Subject  catalog.Subject
	Resource Resource
	Limit    int64
	Delay    time.Duration
}

func (t *Throttled) Error() string {
	verb := "publish"
	if t.Resource >= BytesOut {
		verb = "receive"
	}
	return fmt.Sprintf("%v: %s may %s %s; try again in %s", ErrThrottled, t.Subject, verb, t.Resource.amount(t.Limit), t.Delay.Round(time.Millisecond))
}

func (t *Throttled) Unwrap() error { return ErrThrottled }

// MaxLimit is the largest limit. A double holds every whole number up to it.
const MaxLimit = 1 << 53

// Check refuses limits that a subject of the scope cannot have.
func Check(scope catalog.QuotaScope, limits map[string]int64) error {
	for name, limit := range limits {
		r, err := Parse(name)
		least := int64(0)
		if r < rates {
			least = 1 // No wait would pay for anything at a rate of nothing.
		}
		switch {
		case err != nil:
			return err
		case !r.AppliesTo(scope):
			return fmt.Errorf("%w: a user owns no topics, so limit %s for its namespace or tenant", ErrInvalid, r)
		case limit < least || limit > MaxLimit:
			return fmt.Errorf("%w: %s is %d, which is not from %d to %d", ErrInvalid, r, limit, least, int64(MaxLimit))
		}
	}
	return nil
}

// Parse returns the resource with a name.
func Parse(name string) (Resource, error) {
	i := slices.Index(resourceNames[:], name)
	if i < 0 {
		return 0, fmt.Errorf("%w: %.100q is none of %s", ErrInvalid, name, strings.Join(resourceNames[:], ", "))
	}
	return Resource(i), nil
}

const unlimited = -1

type limits [resources]int64

var noLimits = limits{unlimited, unlimited, unlimited, unlimited, unlimited, unlimited, unlimited, unlimited}

// with returns l, overridden by those that a record names.
func (l limits) with(named map[string]int64) limits {
	for r, name := range resourceNames {
		if limit, ok := named[name]; ok {
			l[r] = limit
		}
	}
	return l
}
