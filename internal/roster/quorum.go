package roster

import (
	"context"

	"github.com/millrace-io/millrace/internal/catalog"
)

// Quorum is the embedded etcd, as its members tell it.
type Quorum struct {
	// Leader is 0 if no member that answered leads.
	Leader catalog.NodeID
	Term   uint64
	Voters []Voter
}

// Voter is a node whose member votes.
type Voter struct {
	Node catalog.NodeID
	Peer string
	// Revision is the latest that it has applied, or -1 if it did not answer.
	Revision int64
}

// Quorum asks each voter how far it has come. There are none with an outside etcd.
func (r *Roster) Quorum(ctx context.Context) (q Quorum) {
	rec := r.record.Load()
	if rec == nil {
		return q
	}
	voters := rec.voters()
	answers := r.poll(ctx, *rec, voters, nil)
	for _, s := range voters {
		v, answer := Voter{Node: s.Node, Peer: s.Peer, Revision: -1}, answers[s.Node]
		if answer.Member != 0 {
			v.Revision = answer.Revision
		}
		if answer.LeadsIn > q.Term {
			q.Leader, q.Term = s.Node, answer.LeadsIn
		}
		q.Voters = append(q.Voters, v)
	}
	return q
}
