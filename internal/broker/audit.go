package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/message"
)

// The audit topic is an ordinary one, in a namespace where no client can write.
const AuditNamespace, AuditTopic = "system/audit", "events"

// Changes and refusals have a partition each, so that a flood of refusals can
// push no change out, whether from memory or past the topic's retention.
const changePartition, refusalPartition = 0, 1

const (
	// maxWaitingEvents bounds each partition's events in a node's memory.
	maxWaitingEvents = 4096
	// A node records so many refusals a second, and so many from one source.
	maxRefusals, maxSourceRefusals = 100, 10
	maxEventFieldBytes             = 1024
	auditRest, auditPatience       = 100 * time.Millisecond, 5 * time.Second
)

var auditSettings = map[string]string{"retention.ms": "7776000000", "retention.bytes": "1073741824"}

// auditRecord is a message of the audit topic.
type auditRecord struct {
	Time    time.Time        `json:"time"`
	Node    int32            `json:"node"`
	Type    access.EventType `json:"type"`
	User    string           `json:"user,omitempty"`
	Address netip.Addr       `json:"address,omitzero"`
	Action  string           `json:"action,omitempty"`
	Scope   string           `json:"scope,omitempty"`
	Target  string           `json:"target,omitempty"`
	Detail  string           `json:"detail,omitempty"`
	// Count is how many events one of type "dropped" stands for.
	Count int `json:"count,omitempty"`
}

// auditLog holds a node's events until they are stored.
type auditLog struct {
	wake chan struct{}

	mu      sync.Mutex
	waiting [2][]auditRecord
	dropped [2]int
	// refusals and bySource count those admitted in the second that is running.
	second   int64
	refusals int
	bySource map[string]int
}

// Audit records an event, if the server requires logins. It never waits: an event
// for which there is no room is dropped, and counted in the topic and in metrics.
func (b *Broker) Audit(e access.Event) {
	if !b.config.Audit {
		return
	}
	outcome := "dropped"
	if b.audit.add(e, time.Now()) {
		outcome = "recorded"
	}
	b.metrics.auditEvents.WithLabelValues(string(e.Type), outcome).Inc()
}

// Audit records a change that the caller has made.
func (c *Caller) Audit(action, scope, target, detail string) {
	c.broker.Audit(access.Event{Type: access.Changed, By: c.principal, Action: action, Scope: scope, Target: target, Detail: detail})
}

func (l *auditLog) add(e access.Event, now time.Time) (kept bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.nudge()
	index := refusalPartition
	if e.Type == access.Changed {
		index = changePartition
	}
	if len(l.waiting[index]) >= maxWaitingEvents || index == refusalPartition && !l.admit(e, now) {
		l.dropped[index]++
		return false
	}
	clip := func(text string) string { return strings.Clone(text[:min(len(text), maxEventFieldBytes)]) }
	l.waiting[index] = append(l.waiting[index], auditRecord{
		Time: now.UTC(), Type: e.Type, User: clip(e.By.FullName()), Address: e.By.Address,
		Action: clip(e.Action), Scope: clip(e.Scope), Target: clip(e.Target), Detail: clip(e.Detail),
	})
	return true
}

// awaitRoom holds back a caller that makes changes by the thousand, so that they
// do not crowd each other out. It gives up when the audit topic seems stuck.
func (l *auditLog) awaitRoom(ctx context.Context) {
	for began := time.Now(); ctx.Err() == nil && time.Since(began) < auditPatience; time.Sleep(auditRest / 10) {
		l.mu.Lock()
		n := len(l.waiting[changePartition])
		l.mu.Unlock()
		if n <= maxWaitingEvents/2 {
			return
		}
	}
}

// admit keeps one noisy client from hiding the others.
func (l *auditLog) admit(e access.Event, now time.Time) bool {
	if now.Unix() != l.second {
		l.second, l.refusals, l.bySource = now.Unix(), 0, map[string]int{}
	}
	source := e.By.Address.String() // a failed login can give any name
	if e.Type == access.Denied {
		source = access.UserSubject + e.By.FullName()
	}
	if l.refusals >= maxRefusals || l.bySource[source] >= maxSourceRefusals {
		return false
	}
	l.refusals++
	l.bySource[source]++
	return true
}

func (l *auditLog) nudge() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// writeAudit stores events until ctx ends, and then tries once more.
func (b *Broker) writeAudit(ctx context.Context) {
	for failing := false; ctx.Err() == nil; {
		err := b.flushAudit(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			b.config.Logger.Warn("cannot write to the audit topic, and will try again", "error", err)
		}
		if failing = err != nil; failing {
			b.audit.nudge()
		}
		select {
		case <-b.audit.wake:
		case <-ctx.Done():
		}
		select {
		case <-time.After(auditRest):
		case <-ctx.Done():
		}
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if err := b.flushAudit(last); err != nil {
		b.config.Logger.Warn("the last audit events may be lost", "error", err)
	}
}

// flushAudit forgets events only once they are stored, so some may be stored twice.
func (b *Broker) flushAudit(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, auditPatience)
	defer cancel()
	c, l := b.itself(AuditNamespace), &b.audit
	topic, err := c.Topic(ctx, AuditTopic)
	if errors.Is(err, ErrUnknownTopic) {
		if topic, err = c.CreateTopic(ctx, TopicSpec{Name: AuditTopic, Partitions: 2, Settings: auditSettings}); errors.Is(err, ErrTopicExists) {
			topic, err = c.Topic(ctx, AuditTopic)
		}
	}
	if err != nil {
		return err
	}
	for index := range l.waiting {
		l.mu.Lock()
		if n := l.dropped[index]; n > 0 && len(l.waiting[index]) <= maxWaitingEvents {
			l.waiting[index], l.dropped[index] = append(l.waiting[index], auditRecord{Time: time.Now().UTC(), Type: "dropped", Count: n}), 0
		}
		records := slices.Clone(l.waiting[index])
		l.mu.Unlock()

		messages := make([]message.Message, len(records))
		for i, r := range records {
			r.Node = int32(b.Self())
			value, _ := json.Marshal(r) // every field can be encoded
			messages[i] = message.Message{Value: value, Timestamp: r.Time.UnixMilli()}
		}
		sent, err := c.Send(ctx, topic, int32(index), messages)
		if err != nil {
			return err
		}
		stored := 0
		for stored < len(sent) && sent[stored].Err == nil {
			stored++
		}
		l.mu.Lock()
		l.waiting[index] = slices.Delete(l.waiting[index], 0, stored)
		l.mu.Unlock()
		if stored < len(sent) {
			return sent[stored].Err
		}
	}
	return nil
}

// inAuditNamespace turns rights on access.Audit into those on a kind of resource there.
func inAuditNamespace(kind access.Kind, granted access.Set) access.Set {
	switch {
	case kind == access.Topic && granted.Has(access.Describe):
		return granted&access.SetOf(access.Read, access.AlterConfigs) | describing
	case kind == access.Group && granted.Has(access.Read):
		return access.SetOf(access.Read, access.Delete, access.AlterConfigs) | describing
	}
	return 0
}

// checkAuditChange refuses what could keep events out of the audit topic.
func checkAuditChange(settings map[string]string) error {
	for name := range settings {
		if _, ok := auditSettings[name]; !ok {
			return fmt.Errorf("%w: only the retention.ms and retention.bytes of the audit topic can be set, not %s", ErrInvalidSetting, name)
		}
	}
	return nil
}
