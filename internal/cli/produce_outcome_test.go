package cli

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestPartlyFailedRoundAccountsForEveryLine(t *testing.T) {
	full := kerr.KafkaStorageError
	fates := []error{nil, full, full, nil, errUnanswered, full, nil, full, full}
	var round []message
	for i := range fates {
		round = append(round, message{line: 10 * (i + 1)})
	}
	result := outcome{Topic: "a"}
	result.add(round, fates)
	want := `Published 3 messages to a: everything up to line 70 but for these, and nothing after it.
  Not published: lines 20-30, 60
  Perhaps published: line 50`
	if got := result.explain(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
