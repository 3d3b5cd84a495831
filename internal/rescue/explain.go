package rescue

import (
	"fmt"
	"maps"
	"slices"

	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/words"
)

func (p *Plan) miss(format string, args ...any) {
	p.Missing = append(p.Missing, fmt.Sprintf(format, args...))
}
func (p *Plan) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// explain fills in Missing and Notes. It needs the copy as it was read.
func (p *Plan) explain(stretches []stretch, ledgers map[catalog.LedgerID]catalog.Ledger, topics []*catalog.Topic) {
	if len(p.home.Peers) > 0 {
		p.miss("Messages and group offsets that only the lost nodes had stored. The files here cannot show them all.")
	}
	for _, s := range stretches {
		p.explainStretch(s, topics)
	}
	switch {
	case p.MetadataRevision == 0:
		p.miss("The name and settings of every topic, and the topics that have no messages.")
	case p.MetadataRevision < p.DiskRevision:
		p.miss("Topics created, altered or deleted between revision %d, which the copy of the metadata has, and %d, which a disk saw. "+
			"The copy's retention settings apply as soon as the node starts.", p.MetadataRevision, p.DiskRevision)
	}
	for _, t := range topics {
		if was := p.metadata.Topics.Get(t.Name); !was.Exists() {
			p.note("Topic %s holds the messages of a topic that the metadata lacks, in %s. It was created after the copy was made, or recently deleted.",
				broker.ShortName(t), words.Count(t.Partitions, "partition"))
		} else if was.Value.Partitions < t.Partitions {
			p.note("Topic %s has messages in %d partitions, and gets those back.", broker.ShortName(t), t.Partitions)
		}
	}
	for _, n := range p.metadata.Nodes.All() {
		for _, id := range n.Value.Disks {
			if !slices.ContainsFunc(p.disks, func(d survivingDisk) bool { return d.id == id }) {
				p.note("Disk %s of node %d (%s) is given up. If it survives, bring it here and add it with --disk.", id, n.Value.ID, n.Value.Peer)
			}
		}
	}
	var unused []catalog.LedgerID
	var unusedBytes int64
	for _, id := range slices.Sorted(maps.Keys(p.found.replicas)) {
		r := p.found.replicas[id]
		if _, used := ledgers[id]; used {
			continue
		}
		if unused, unusedBytes = append(unused, id), unusedBytes+r.SizeBytes; len(r.Damage) > 0 {
			p.miss("What only %s holds, which is too damaged to use.", r.File)
		}
	}
	if len(unused) > 0 {
		p.note("The new metadata has no use for %s (%s). The server renames their files to *.aside, and deletes none.",
			words.List("ledger", unused), words.Bytes(unusedBytes))
	}
}

func (p *Plan) explainStretch(s stretch, topics []*catalog.Topic) {
	var absent, damaged, unfinished []catalog.LedgerID
	for _, id := range s.log().References {
		switch r := p.found.replicas[id]; {
		case r == nil:
			absent = append(absent, id)
		case r.holed() || r.short:
			damaged = append(damaged, id)
		case p.mayTrail(r):
			unfinished = append(unfinished, id)
		}
	}
	var covered catalog.LedgerID
	if s.checkpoint != nil {
		covered = s.checkpoint.Checkpoint.Position.Ledger
	}
	for _, r := range s.chain {
		if before := r.Header.Predecessor; before != 0 && before != covered && r.ID != covered && p.found.replicas[before] == nil {
			absent = append(absent, before)
		}
	}
	absent = append(absent, p.newerThan(s)...)
	slices.Sort(absent)

	whose := s.holders(topics)
	if len(absent) > 0 {
		p.miss("Of %s: whatever was in %s, of which there is no copy here.", whose, words.List("ledger", slices.Compact(absent)))
	}
	if len(damaged) > 0 {
		p.miss("Of %s: the damaged or missing part of %s.", whose, words.List("ledger", damaged))
	}
	if len(unfinished) > 0 {
		p.miss("Of %s: the last messages of %s, whose end was not recorded here.", whose, words.List("ledger", unfinished))
	}
	if s.checkpoint == nil && slices.ContainsFunc(slices.Collect(maps.Values(p.found.replicas)), s.wasSavedIn) {
		p.miss("Of %s: all that is not in its logs, since no checkpoint is usable. That means repacked messages and older group offsets.", whose)
	}
}

// wasSavedIn reports whether r is a checkpoint or repack's output for part of s.
func (s stretch) wasSavedIn(r *replica) bool {
	h := r.Header
	return h != nil && h.Class == s.class && s.overlaps(h.Range) && !slices.Contains(s.chain, r)
}

func (s stretch) overlaps(other catalog.Range) bool {
	return s.First <= other.Last && other.First <= s.Last
}

// newerThan returns the ledgers that the copy knows to follow all that was found.
func (p *Plan) newerThan(s stretch) (ids []catalog.LedgerID) {
	newest := s.newest()
	for _, old := range p.metadata.Ring(s.class) {
		if !s.overlaps(old.Range) {
			continue
		}
		log := p.metadata.Logs.Get(old.ID).Value
		latest := slices.Clone(log.Chain)
		for _, c := range log.Checkpoints {
			latest = append(latest, c.Blob.Ledger)
		}
		for _, id := range latest {
			newer := newest == nil || old.Epoch > newest.Header.Epoch || (old.Epoch == newest.Header.Epoch && id > newest.ID)
			if newer && p.found.replicas[id] == nil {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// holders names the topics that have partitions in the stretch.
func (s stretch) holders(topics []*catalog.Topic) string {
	has := func(t *catalog.Topic) (indexes []int32) {
		for i := range t.Partitions {
			if t.Class == s.class && s.Contains(t.Partition(i).Point()) {
				indexes = append(indexes, i)
			}
		}
		return indexes
	}
	var names []string
	for _, t := range topics {
		if indexes := has(t); len(indexes) > 0 {
			names = append(names, fmt.Sprintf("%s (%s)", broker.ShortName(t), words.List("partition", indexes)))
		}
	}
	switch groups := len(has(catalog.Groups)) > 0; {
	case groups && len(names) == 0:
		return "some groups' offsets"
	case groups:
		return words.List("topic", names) + ", and some groups' offsets"
	}
	return words.List("topic", names)
}
