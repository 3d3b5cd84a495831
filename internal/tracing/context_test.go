package tracing

import (
	"testing"

	"github.com/millrace-io/millrace/internal/message"
	"github.com/millrace-io/millrace/internal/record"
)

const ids = "4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7"

func TestOnlyAWellFormedSampledParentCounts(t *testing.T) {
	for text, want := range map[string]bool{
		"00-" + ids + "-01":       true,
		"00-" + ids + "-03":       true,
		"01-" + ids + "-01-later": true,
		"00-" + ids + "-00":       false,
		"00-" + ids + "-02":       false,
		"00-" + ids + "-01-later": false,
		"01-" + ids + "-01later":  false,
		"ff-" + ids + "-01":       false,
		"00_" + ids + "-01":       false,
		"00-" + ids + "-0B":       false,
		"00-" + ids + "-1":        false,
		"":                        false,
		"00-00000000000000000000000000000000-00f067aa0ba902b7-01": false,
		"00-4bf92f3577b34da6a3ce929d0e0e4736-0000000000000000-01": false,
	} {
		if got := Parse([]byte(text)).IsSampled(); got != want {
			t.Errorf("%q: sampled is %t", text, got)
		}
	}
}

func TestUnsampledRecordAllocatesNothing(t *testing.T) {
	headers := []message.Header{{Name: ParentHeader, Value: []byte("00-" + ids + "-00")}, {Name: StateHeader, Value: []byte("a=1")}}
	err := message.NewBatch([]message.Message{{ID: "an id", Headers: headers}}, 1).Each(func(r record.Record) bool {
		if allocations := testing.AllocsPerRun(100, func() { SubjectOf(r) }); allocations != 0 || !ParentOf(r).IsValid() {
			t.Errorf("%v allocations for the parent %v", allocations, ParentOf(r))
		}
		return true
	})
	if err != nil {
		t.Fatal(err)
	}
}
