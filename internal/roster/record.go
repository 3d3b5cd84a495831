package roster

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
	"github.com/millrace-io/millrace/internal/meta/etcd"
)

const (
	recordKey = "roster/only"
	// recordVersion leads the stored value, ahead of its JSON.
	recordVersion = '1'
)

// record lists the cluster's nodes.
type record struct {
	Seats []seat `json:"seats"`
	// LastNode is the highest id ever given. It is claimed with the seat, so
	// that founders who arrive together are numbered without gaps.
	LastNode catalog.NodeID `json:"lastNode"`
	// Size is how many nodes should run a member: 3 or 5, or 0 with an outside
	// etcd.
	Size int `json:"size,omitempty"`
	// Forming is the number of founders until they all have their places. No
	// node serves before then.
	Forming int `json:"forming,omitempty"`
	// Etcd is a copy of etcd's own list, for the nodes that run no member.
	Etcd []etcd.Peer `json:"etcd,omitempty"`

	revision int64
}

type seat struct {
	Node  catalog.NodeID `json:"node"`
	Token string         `json:"token"`
	Peer  string         `json:"peer"`
	Zone  string         `json:"zone,omitempty"`
	// Member is the etcd member that the node should run. It is set before
	// etcd adds that member, and once cleared is never used again.
	Member uint64 `json:"member,omitempty"`
}

func decodeRecord(item meta.Item) (record, error) {
	rec := record{revision: item.Revision}
	if item.Value != nil && (item.Value[0] != recordVersion || json.Unmarshal(item.Value[1:], &rec) != nil) {
		return rec, fmt.Errorf("metadata record %s: %w", recordKey, catalog.ErrUnknownRecord)
	}
	return rec, nil
}

// load returns the latest record, which the caller may change.
func (r *Roster) load(ctx context.Context) (record, error) {
	item, err := r.store.Get(ctx, recordKey)
	if err != nil {
		return record{}, err
	}
	return decodeRecord(item)
}

// save writes rec, and ops with it, unless the record has changed since load.
func (r *Roster) save(ctx context.Context, rec record, conditions []meta.Condition, ops ...meta.Op) error {
	text, err := json.Marshal(rec)
	if err != nil {
		return err
	}
	_, err = r.Catalog.Commit(ctx,
		append([]meta.Condition{{Key: recordKey, Revision: rec.revision}}, conditions...),
		append([]meta.Op{{Key: recordKey, Value: append([]byte{recordVersion}, text...)}}, ops...)...)
	return err
}

// find returns the first seat that matches, or nil.
func (rec record) find(match func(seat) bool) *seat {
	if i := slices.IndexFunc(rec.Seats, match); i >= 0 {
		return &rec.Seats[i]
	}
	return nil
}

func (rec record) seatOf(node catalog.NodeID) *seat {
	return rec.find(func(s seat) bool { return s.Node == node })
}

func (rec record) without(node catalog.NodeID) record {
	rec.Seats = slices.DeleteFunc(slices.Clone(rec.Seats), func(s seat) bool { return s.Node == node })
	return rec
}

func (rec record) inEtcd(member uint64) bool {
	return slices.ContainsFunc(rec.Etcd, func(p etcd.Peer) bool { return p.ID == member })
}

func (rec record) votes(member uint64) bool {
	return slices.ContainsFunc(rec.Etcd, func(p etcd.Peer) bool { return p.ID == member && !p.Learner })
}

func (rec record) voters() []seat {
	return slices.DeleteFunc(slices.Clone(rec.Seats), func(s seat) bool { return !rec.votes(s.Member) })
}

// settled reports whether as many nodes vote as ever will. Two nodes have one
// voter: with two, losing either would stop both.
func (rec record) settled() bool {
	wanted := min(rec.Size, len(rec.Seats))
	if wanted == 2 {
		wanted = 1
	}
	return len(rec.voters()) >= wanted
}
