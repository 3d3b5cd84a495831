package doctor

import (
	"fmt"
	"time"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/words"
)

const (
	// expiryNotice is the warning given, unless that is over half of the retention.
	expiryNotice = 24 * time.Hour
	// A size limit is near within its last 1/sizeNotice.
	sizeNotice = 10
)

// checkExpiry reports if retention is about to take one of the first messages.
func (r *reader) checkExpiry(firsts []waiting) {
	ms, bytes := r.topic.Retention()
	backlog, setting := r.topic.Backlog(), "retention.bytes"
	if !r.isGroup && backlog.KeepUnsettled {
		ms, bytes = -1, -1
	}
	if !r.isGroup && backlog.DropOldest && backlog.MaxBytes >= 0 && (bytes < 0 || backlog.MaxBytes < bytes) {
		bytes, setting = backlog.MaxBytes, "backlog.max.bytes"
	}
	var oldest, crowded *waiting
	for i, w := range firsts {
		if oldest == nil || w.waited > oldest.waited {
			oldest = &firsts[i]
		}
		// The index is not walked: messages are taken to be of one size.
		unreadBytes := float64(w.bounds.Bytes) * float64(w.bounds.End-w.offset) / float64(max(1, w.bounds.End-w.bounds.Start))
		if bytes >= 0 && w.waited >= r.Behind && unreadBytes >= float64(bytes-bytes/sizeNotice) {
			crowded = &firsts[i]
		}
	}
	if keep := seconds(float64(ms) / 1000); oldest != nil && ms >= 0 && keep-oldest.waited < min(expiryNotice, keep/2) {
		longer := max(time.Hour, keep+min(2*keep, 3*expiryNotice))
		when := "at any moment"
		if left := keep - oldest.waited; left >= time.Second {
			when = "in about " + lasting(left)
		}
		r.report(r.expiring(*oldest, when,
			fmt.Sprintf("The topic keeps messages for %s (retention.ms), whether or not they have been read.", lasting(keep)),
			"for "+lasting(longer), fmt.Sprint("retention.ms=", longer.Milliseconds())))
	} else if crowded != nil {
		more := 2 * max(bytes, crowded.bounds.Bytes)
		r.report(r.expiring(*crowded, "as new ones arrive",
			fmt.Sprintf("Each partition keeps %s (%s), and nearly all of that is unread.", words.Bytes(bytes), setting),
			"up to "+words.Bytes(more)+" a partition", fmt.Sprint(setting, "=", more)))
	}
}

func (r *reader) expiring(w waiting, when, cause, keep, setting string) api.Problem {
	p := r.problem(api.KindExpiry)
	p.Severity, p.Summary, p.Cause = api.Critical, fmt.Sprintf("%s will lose unread messages %s.", r.title, when), cause
	p.Evidence = []string{
		fmt.Sprintf("It has yet to read offset %d of partition %d, which was stored %s ago.", w.offset, w.index, lasting(w.waited)),
		fmt.Sprintf("That partition has offsets %d to %d, in %s.", w.bounds.Start, w.bounds.End-1, words.Bytes(w.bounds.Bytes)),
	}
	p.Next = []api.Step{
		r.run("Gain time by keeping messages "+keep+", if the disks have room.", "topic alter", p.Topic, Flag("-c", setting)),
		r.command("Then see to its consumers.", "sub describe"),
	}
	return p
}
