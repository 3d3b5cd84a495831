package group

import (
	"testing"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
)

func TestShareSettingsBecomeTerms(t *testing.T) {
	now := time.UnixMilli(200_000_000)
	for value, start := range map[string]catalog.Start{
		"": {From: catalog.FromEnd}, "earliest": {From: catalog.FromStart},
		"by_duration:P1DT2H3M4.5S": {From: catalog.FromTime, At: 200_000_000 - 93_784_500},
		"by_duration:P999999999D":  {From: catalog.FromTime},
	} {
		terms := ShareTerms(map[string]string{shareStart.Name: value}, now)
		equal(t, value, terms, catalog.Terms{Start: start, Lease: 30 * time.Second, MaxDeliveries: 5, DropDead: true})
	}
	change := SettingsChange{Unset: []string{shareLease.Name}}
	revised := change.Revise(catalog.Terms{Lease: time.Hour, MaxDeliveries: 7}, nil)
	equal(t, "terms", revised, catalog.Terms{Lease: 30 * time.Second, MaxDeliveries: 7})
}

func TestShareGroupOutlastsTheSweepAndLosesASilentMember(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.configure(map[string]string{shareTimeout.Name: "10000"})
		joined, err := r.ShareBeat(t.Context(), billing, r.consumer("a").BeatRequest)
		want(t, err, nil)
		r.restart()
		r.table.takeWritten()
		_, err = r.ShareBeat(t.Context(), billing, BeatRequest{Identity: Identity{MemberID: "a"}, Epoch: joined.Epoch})
		want(t, err, nil)
		equal(t, "rows written by a steady member", r.table.takeWritten(), "")
		r.join(Identity{}).want(ErrInconsistentProtocol)
		want(t, r.CheckShareIdle(t.Context(), billing, false), ErrNotEmpty)
		time.Sleep(11 * time.Second)
		want(t, r.CheckShareIdle(t.Context(), billing, false), nil)
		time.Sleep(2*sweepInterval + time.Second)
		want(t, r.CheckShareIdle(t.Context(), billing, false), nil)
	})
}
