package ledger

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/frame"
	"github.com/millrace-io/millrace/internal/store"
)

const block = frame.LedgerHeaderBytes

// parseAnswers reads one word for each replica. In blocks: "=2" is exact, ">2" is
// torn, and ">2/3" is damaged below a mark of 3. "gone" has no file, and "down"
// did not answer.
func parseAnswers(text string) (answers []answer) {
	for word := range strings.FieldsSeq(text) {
		a := answer{missing: word == "gone", Fenced: store.Fenced{Exact: word[0] == '='}}
		if word == "down" {
			a.err = errors.New(word)
		}
		_, _ = fmt.Sscanf(word[1:], "%d/%d", &a.End.Length, &a.Marked)
		a.End.Length *= block
		a.Marked *= block
		answers = append(answers, a)
	}
	return answers
}

func openLedger(replicas, quorum int) catalog.Ledger {
	return catalog.Ledger{Class: catalog.DefaultClass, Replicas: make([]catalog.DiskID, replicas), Quorum: quorum}
}

func TestFindingTheEnd(t *testing.T) {
	for _, c := range []struct {
		answers string
		quorum  int
		blocks  int64
		err     error
	}{
		{"=3 =2 down", 2, 3, nil},
		{"=2 =2 >3", 2, 3, nil},
		{"=3 down down", 2, 0, ErrNoQuorum},
		{"=2 >2 down", 2, 0, ErrNoQuorum},
		{"=2 gone down", 2, 0, ErrNoQuorum},
		{">2 >4 >3", 2, 4, nil},
		{"=2 gone >3", 2, 3, nil},
		{"=2 >1/3 =3", 2, 3, nil},
		{"=2 gone gone", 2, 0, ErrNeedsOperator},
		{"=2 gone >1/3", 2, 0, ErrNeedsOperator},
		{"=3 down", 2, 3, nil},
		{">3 down", 2, 0, ErrNoQuorum},
		{">3 gone", 2, 3, nil},
		{">2/2", 1, 2, nil},
		{">2/3", 1, 0, ErrNeedsOperator},
		{">0", 1, 0, ErrNeedsOperator},
		{"gone", 1, 0, ErrNeedsOperator},
	} {
		answers := parseAnswers(c.answers)
		ledger := openLedger(len(answers), c.quorum)
		end, loss, err := findEnd(ledger, answers)
		if !errors.Is(err, c.err) || loss != "" || (err == nil && end.Length != c.blocks*block) {
			t.Errorf("%q gave %d blocks, loss %q, %v", c.answers, end.Length/block, loss, err)
		}
		ledger.Loss = "accepted"
		if _, loss, err := findEnd(ledger, answers); errors.Is(c.err, ErrNeedsOperator) && (err != nil || loss != ledger.Loss) {
			t.Errorf("with an operator's leave, %q gave loss %q, %v", c.answers, loss, err)
		}
	}
}

// Two of three replicas have acknowledged two blocks. In every way that one can be
// harmed, and any can be behind, ahead, torn or down, the end covers them.
func TestNoAnswersSealBelowWhatWasAcknowledged(t *testing.T) {
	holder, harmed, laggard := "=2 =3 >2 down", "gone >1 >1/2 down", "=1 >1 =2 =3 >2 down"
	for a := range strings.FieldsSeq(holder) {
		for b := range strings.FieldsSeq(holder + " " + harmed) {
			for c := range strings.FieldsSeq(laggard) {
				text := strings.Join([]string{a, b, c}, " ")
				end, _, err := findEnd(openLedger(3, 2), parseAnswers(text))
				if (err == nil && end.Length < 2*block) || (err != nil && !strings.Contains(text, "down")) {
					t.Errorf("%q gave %d blocks, %v", text, end.Length/block, err)
				}
			}
		}
	}
}

func TestALazyLedgerReportsLossUnlessEnoughAnswerExactly(t *testing.T) {
	ledger := openLedger(3, 2)
	ledger.Class.Durability = catalog.Replicated
	for text, lossy := range map[string]bool{"=2 =2 >1": false, "=2 >2 >2": true} {
		if _, loss, err := findEnd(ledger, parseAnswers(text)); err != nil || (loss != "") != lossy {
			t.Errorf("%q gave loss %q, %v", text, loss, err)
		}
	}
}
