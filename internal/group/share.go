package group

import (
	"fmt"
	"time"

	"github.com/millrace-io/millrace/internal/partition"
)

// shareGroup is the membership of a share group: a consumerGroup in which nobody
// holds anything. Each member reads every partition of its topics, so a slow one
// holds back no partition, and there is no assignment to work out or to store.
// The epoch only tells members when to look again.
type shareGroup struct{ *consumerGroup }

var (
	errShare    = fmt.Errorf("%w with offsets: it is a share group", ErrNotFound)
	errNotShare = fmt.Errorf("%w as a share group", ErrNotFound)
)

func asShare(g *consumerGroup) shareGroup {
	g.tag = shareTag
	return shareGroup{g}
}

func (r *BeatRequest) checkShare() error {
	switch {
	case r.MemberID == "":
		return fmt.Errorf("%w: it has no member id", ErrInvalidRequest)
	case r.Epoch < LeaveEpoch:
		return fmt.Errorf("%w: there is no epoch %d", ErrInvalidRequest, r.Epoch)
	case r.Epoch == JoinEpoch && len(r.Topics) == 0:
		return fmt.Errorf("%w: a member must join with topics", ErrInvalidRequest)
	}
	return r.checkNames()
}

func (g shareGroup) beat(now time.Time, r *BeatRequest, afford func(growthBytes int) error) (BeatResult, error) {
	m := g.byID[r.MemberID]
	switch {
	case r.Epoch == LeaveEpoch:
		return g.depart(now, r)
	case r.Epoch == JoinEpoch:
	case m == nil:
		return BeatResult{}, ErrUnknownMember
	case r.Epoch != m.epoch && r.Epoch != m.lastEpoch:
		return BeatResult{}, fmt.Errorf("%w: its epoch is %d, not %d", ErrFencedEpoch, m.epoch, r.Epoch)
	}
	m, err := g.seat(m, r.revise(m), afford)
	if err != nil {
		return BeatResult{}, err
	}
	if g.followTopics(); g.assignmentEpoch != g.epoch {
		g.assignmentEpoch = g.epoch
		g.touchRow(headerRow)
	}
	if m.epoch != g.epoch {
		m.epoch, m.lastEpoch = g.epoch, r.Epoch
		g.touch(holdingRow, m)
	}
	g.renew(now, m)
	result := BeatResult{MemberID: m.id, Epoch: m.epoch, Interval: g.timing.interval}
	if r.Epoch != m.epoch || r.Topics != nil {
		result.Assignment = g.partitionsOf(m)
	}
	return result, nil
}

func (g shareGroup) partitionsOf(m *consumer) []partition.ID {
	ids := []partition.ID{}
	for _, name := range m.topics {
		if t := g.topics.named(name); t != nil && !t.Internal() {
			for index := range t.Partitions {
				ids = append(ids, t.Partition(index))
			}
		}
	}
	return sortedPartitions(ids)
}

func (g shareGroup) join(_ time.Time, t ticket, _ *JoinRequest, _ string) {
	g.fail(t, ErrInconsistentProtocol)
}

func (g shareGroup) leave(_ time.Time, leavers []Identity) []error {
	errs := make([]error, len(leavers))
	for i := range errs {
		errs[i] = ErrUnknownMember
	}
	return errs
}

func (g shareGroup) summary() Summary {
	if g.vacant() {
		return Summary{Type: Share, State: Empty, ProtocolType: string(Share)}
	}
	return Summary{Type: Share, State: Stable, ProtocolType: string(Share)}
}

// describe leaves out the assignments, which would be the same long list many
// times over, and follow from the members' topics.
func (g shareGroup) describe() Description {
	d := g.consumerGroup.describe()
	d.Summary, d.Protocol = g.summary(), "simple"
	for i := range d.Members {
		d.Members[i].Type = Share
	}
	return d
}
