package cli

import (
	"errors"
	"fmt"
	"strings"
)

// outcome accounts for every line: the messages that begin up to LastLine were
// published, but for those in Refused and Unknown, and no later one was.
type outcome struct {
	Topic       string      `json:"topic"`
	Transaction string      `json:"transaction,omitempty"`
	Published   int64       `json:"published"`
	LastLine    int         `json:"lastLine"`
	Refused     []lineRange `json:"refused,omitempty"`
	// Unknown was sent but not answered, and so may have been stored.
	Unknown []lineRange `json:"unknown,omitempty"`
}

// lineRange is a first and a last line.
type lineRange [2]int

// add records a round. Only the last round has any failures.
func (o *outcome) add(round []message, fates []error) {
	// Refusals at the end need no mention, being after LastLine.
	for len(round) > 0 && fates[len(round)-1] != nil && !errors.Is(fates[len(round)-1], errUnanswered) {
		round = round[:len(round)-1]
	}
	var previous *[]lineRange
	for i, m := range round {
		var list *[]lineRange
		switch {
		case fates[i] == nil:
			o.Published++
		case errors.Is(fates[i], errUnanswered):
			list = &o.Unknown
		default:
			list = &o.Refused
		}
		if list != nil && list == previous {
			(*list)[len(*list)-1][1] = m.line
		} else if list != nil {
			*list = append(*list, lineRange{m.line, m.line})
		}
		previous, o.LastLine = list, m.line
	}
}

// explain says what a run that failed has left behind.
func (o outcome) explain() string {
	if o.LastLine == 0 {
		return "Nothing was published."
	}
	if o.Transaction != "" {
		return fmt.Sprintf("Either everything was published or nothing was: 'millrace txn describe %s' says which.", o.Transaction)
	}
	text := fmt.Sprintf("Published %s to %s: everything up to line %d", counted(o.Published, "message"), o.Topic, o.LastLine)
	if len(o.Refused)+len(o.Unknown) == 0 {
		return text + fmt.Sprintf(", and nothing after it. Resume with --from-line %d.", o.LastLine+1)
	}
	text += " but for these, and nothing after it."
	if len(o.Refused) > 0 {
		text += "\n  Not published: " + formatRanges(o.Refused)
	}
	if len(o.Unknown) > 0 {
		text += "\n  Perhaps published: " + formatRanges(o.Unknown)
	}
	return text
}

func formatRanges(ranges []lineRange) string {
	parts := make([]string, len(ranges))
	for i, r := range ranges {
		if parts[i] = fmt.Sprint(r[0]); r[1] > r[0] {
			parts[i] += fmt.Sprint("-", r[1])
		}
	}
	if len(ranges) == 1 && ranges[0][0] == ranges[0][1] {
		return "line " + parts[0]
	}
	return "lines " + strings.Join(parts, ", ")
}
