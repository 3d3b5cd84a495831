package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/words"
)

const (
	maxHoldings = 5
	// A topic with under 1/minorShare of what a disk holds is not worth shrinking.
	minorShare = 20
	// A disk that will be full within urgently is critical.
	urgently = time.Hour
)

// holding is what one topic keeps.
type holding struct {
	in    *namespace
	topic *catalog.Topic
	bytes int64
	// mostBytes is the size of its largest partition.
	mostBytes int64
}

// weigh keeps the largest topics, largest first.
func (e *exam) weigh(h holding) {
	if h.bytes > 0 {
		at, _ := slices.BinarySearchFunc(e.largest, h, func(a, b holding) int { return cmp.Compare(b.bytes, a.bytes) })
		e.largest = slices.Insert(e.largest, at, h)
		e.largest = e.largest[:min(len(e.largest), maxHoldings)]
	}
}

func (e *exam) examineDisks(s api.Status) {
	for _, n := range s.Nodes {
		for _, d := range n.Disks {
			if n.Up && (d.Full || d.FillBytesPerSecond > 0 || d.FreeBytes < 2*d.ReserveBytes) {
				e.report(e.fillingDisk(n, d))
			}
		}
	}
}

func (e *exam) fillingDisk(n api.Node, d api.Disk) api.Problem {
	usedBytes, roomBytes := d.TotalBytes-d.FreeBytes, max(0, d.FreeBytes-d.ReserveBytes)
	p := api.Problem{Kind: api.KindDisk, Severity: api.Warning, Node: n.ID, Evidence: []string{
		fmt.Sprintf("Disk %s has %s free of %s. It takes no messages below %s.", d.ID, words.Bytes(d.FreeBytes), words.Bytes(d.TotalBytes), words.Bytes(d.ReserveBytes)),
	}}
	switch {
	case d.Full:
		p.Severity, p.Summary = api.Critical, fmt.Sprintf("A disk of node %d is full, and takes no more messages.", n.ID)
	case d.FillBytesPerSecond > 0:
		left := seconds(float64(roomBytes) / float64(d.FillBytesPerSecond))
		if p.Summary = fmt.Sprintf("A disk of node %d will be full in about %s.", n.ID, lasting(left)); left < urgently {
			p.Severity = api.Critical
		}
		p.Evidence = append(p.Evidence, fmt.Sprintf("It has filled by %s a second for the last %s.", words.Bytes(d.FillBytesPerSecond), lasting(seconds(d.FillSeconds))))
	default:
		p.Summary = fmt.Sprintf("A disk of node %d has room for only %s more.", n.ID, words.Bytes(roomBytes))
	}
	for _, h := range e.largest {
		p.Evidence = append(p.Evidence, fmt.Sprintf("Topic %s holds %s, counting one replica, and %s.", h.topic.Name, words.Bytes(h.bytes), keeps(h.topic)))
	}
	if len(e.largest) > 0 && e.largest[0].bytes >= usedBytes/minorShare {
		h := e.largest[0]
		p.Namespace, p.Topic = h.topic.Namespace(), h.topic.ShortName()
		p.Cause = fmt.Sprintf("The largest topic is %s, with %s, while %s of the disk is in use.", h.topic.Name, words.Bytes(h.bytes), words.Bytes(usedBytes))
		p.Next = h.shrink()
	} else {
		p.Cause = fmt.Sprintf("No topic that was examined has much of the %s in use. It is held by other programs' files, or by many topics together.", words.Bytes(usedBytes))
		p.Evidence = append(p.Evidence, fmt.Sprintf("The node's finished ledgers take %s.", words.Bytes(n.Replicas.Bytes)))
	}
	p.Next = append(p.Next,
		advise("To lose nothing, enlarge the disk, restart the node with one more --disk, or delete other programs' files. Never delete a ledger's file."),
		run("Follow the free space.", "node list", ""))
	return p
}

func keeps(t *catalog.Topic) string {
	switch ms, bytes := t.Retention(); {
	case !t.Deletes():
		return "keeps each key's latest message"
	case t.Backlog().KeepUnsettled || t.Backlog().DeleteSettled && ms < 0:
		return "keeps messages until they are acknowledged"
	case bytes >= 0:
		return fmt.Sprintf("keeps %s in each partition", words.Bytes(bytes))
	case ms >= 0:
		return "keeps messages for " + lasting(seconds(float64(ms)/1000))
	}
	return "keeps messages for ever"
}

func (h holding) shrink() []api.Step {
	name := h.topic.ShortName()
	switch backlog := h.topic.Backlog(); {
	case !h.topic.Deletes():
		return []api.Step{h.in.run("It is compacted, so it shrinks only as keys are replaced or deleted. See its settings.", "topic describe", name)}
	case backlog.KeepUnsettled || backlog.DeleteSettled:
		return []api.Step{h.in.run("Find the subscription that has yet to acknowledge its messages.", "sub list", "")}
	}
	keepBytes := h.mostBytes / 2
	if _, limit := h.topic.Retention(); limit >= 0 {
		keepBytes = min(keepBytes, limit)
	}
	return []api.Step{destructive(h.in.run("If its older messages can go, keep half of what it has, and stop it growing.",
		"topic alter", name, Flag("-c", fmt.Sprint("retention.bytes=", keepBytes))))}
}
