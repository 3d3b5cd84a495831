package record

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// asClient decodes batches with franz-go.
func asClient(t *testing.T, options kgo.ProcessFetchPartitionOpts, b Batch) (records []*kgo.Record, next int64) {
	t.Helper()
	got, next := kgo.ProcessFetchPartition(options, &kmsg.FetchResponseTopicPartition{RecordBatches: b}, kgo.DefaultDecompressor(), nil)
	if got.Err != nil {
		t.Fatal(got.Err)
	}
	return got.Records, next
}

func TestAFilteredBatchKeepsItsOffsetsTimesAndCodec(t *testing.T) {
	for name, c := range testCodecs {
		for mask := range 16 {
			b := build(c, 4, sample)
			if err := Validate(b, Rules{}); err != nil {
				t.Fatal(err)
			}
			b.Stamp(100, 3)
			keep := func(offset int64) bool { return mask&(1<<(offset-100)) != 0 }
			all, _ := asClient(t, kgo.ProcessFetchPartitionOpts{}, b)
			want := slices.DeleteFunc(all, func(r *kgo.Record) bool { return !keep(r.Offset) })
			kept, err := b.Filter(func(r Record) bool { return keep(r.Offset) })
			if err != nil || (kept == nil) != (mask == 0) {
				t.Fatalf("%s, %04b: %d bytes, %v", name, mask, len(kept), err)
			}
			if kept == nil {
				continue
			}
			got, next := asClient(t, kgo.ProcessFetchPartitionOpts{}, kept)
			same := slices.EqualFunc(got, want, func(a, b *kgo.Record) bool {
				return a.Offset == b.Offset && a.Timestamp.Equal(b.Timestamp) && string(a.Value) == string(b.Value) && a.Attrs == b.Attrs
			})
			latest := slices.MaxFunc(want, func(a, b *kgo.Record) int { return a.Timestamp.Compare(b.Timestamp) })
			if !same || next != 104 || kept.MaxTimestamp() != latest.Timestamp.UnixMilli() || kept.Each(func(Record) bool { return true }) != nil {
				t.Errorf("%s, %04b: %d records, next offset %d, largest timestamp %d", name, mask, len(got), next, kept.MaxTimestamp())
			}
		}
	}
}

func TestAMarkerIsAControlRecordToAClient(t *testing.T) {
	for kind, commit := range []bool{false, true} {
		b := NewMarker(7, 2, commit, 300, 1000)
		got, next := asClient(t, kgo.ProcessFetchPartitionOpts{KeepControlRecords: true}, b)
		if r := got[0]; next != 1 || !r.Attrs.IsControl() || r.ProducerID != 7 || r.ProducerEpoch != 2 ||
			!slices.Equal(r.Key, []byte{0, 0, 0, byte(kind)}) || !slices.Equal(r.Value, []byte{0, 0, 0, 0, 1, 44}) {
			t.Errorf("got %+v", r)
		}
		if decided, epoch := b.Marker(); decided != commit || epoch != 300 {
			t.Errorf("read back as %v, %d", decided, epoch)
		}
	}
}

func TestATopicsRulesRefuseOrStampItsRecords(t *testing.T) {
	// The sample's timestamps are from 995 to 1070.
	for want, cases := range map[error][]Rules{
		nil:          {{Bounded: true, Now: 1000, MaxBefore: 5, MaxAfter: 70}, {Bounded: true, Now: 1000, MaxBefore: math.MaxInt64, MaxAfter: math.MaxInt64}},
		ErrTimestamp: {{Bounded: true, Now: 1000, MaxBefore: 4, MaxAfter: 70}, {Bounded: true, Now: 1000, MaxBefore: 5, MaxAfter: 69}},
		ErrInvalid:   {{Keyed: true}},
	} {
		for _, rules := range cases {
			if err := Validate(build(none, 4, sample), rules); !errors.Is(err, want) {
				t.Errorf("%+v: got %v, want %v", rules, err, want)
			}
		}
	}
	b := build(none, 1, encode(kmsg.Record{Key: []byte{}}))
	if err := Validate(b, Rules{Keyed: true, AppendTime: true, Now: 5000}); err != nil {
		t.Fatal(err)
	}
	got, _ := asClient(t, kgo.ProcessFetchPartitionOpts{}, b)
	if _, found, _, _ := b.Search(2000, 0); got[0].Timestamp.UnixMilli() != 5000 || found != 5000 {
		t.Errorf("a client sees time %d, and a search %d", got[0].Timestamp.UnixMilli(), found)
	}
}
