package group

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/catalog"
)

// SettingsChange is an alteration of a group's settings.
type SettingsChange struct {
	Set map[string]string `json:"set,omitempty"`
	// Unset returns settings to their defaults, and Replace all that are not in Set.
	Unset   []string `json:"unset,omitempty"`
	Replace bool     `json:"replace,omitempty"`
	DryRun  bool     `json:"dryRun,omitempty"`
}

// settings holds the values that were set, already checked. It is never changed.
type settings map[string]string

func (s settings) after(change SettingsChange) (settings, error) {
	next := settings{}
	if !change.Replace {
		maps.Copy(next, s)
	}
	for _, name := range change.Unset {
		if _, err := define(name); err != nil {
			return nil, err
		}
		delete(next, name)
	}
	for _, name := range slices.Sorted(maps.Keys(change.Set)) {
		d, err := define(name)
		if err != nil {
			return nil, err
		}
		value := strings.TrimSpace(change.Set[name])
		if !d.accepts(value) {
			return nil, fmt.Errorf("%w: %s must be %s, not %.40q", ErrInvalidSetting, name, d.expected, value)
		}
		next[name] = value
	}
	for _, kind := range []Type{Consumer, Share} {
		if t := next.timing(kind); t.interval >= t.session {
			return nil, fmt.Errorf("%w: %s.heartbeat.interval.ms (%d) must be less than %[2]s.session.timeout.ms (%[4]d)",
				ErrInvalidSetting, kind, t.interval.Milliseconds(), t.session.Milliseconds())
		}
	}
	return next, nil
}

func (s settings) sizeBytes(key Key) int {
	if len(s) == 0 {
		return 0
	}
	return groupOverheadBytes/2 + len(key.Name)
}

func (h *home) putSettings(key Key, next settings) {
	h.countLoose(next.sizeBytes(key) - h.settings[key].sizeBytes(key))
	if h.settings[key] = next; len(next) == 0 {
		delete(h.settings, key)
	}
}

// AlterSettings changes the settings of a group, which need not exist.
func (c *Coordinator) AlterSettings(ctx context.Context, key Key, change SettingsChange) error {
	return c.change(ctx, key, func(h *home) (Receipt, error) {
		next, err := h.settings[key].after(change)
		if err != nil || change.DryRun {
			return Receipt{}, err
		}
		if err := cmp.Or(h.Admit(), h.afford(next.sizeBytes(key)-h.settings[key].sizeBytes(key), h.maxBytes)); err != nil {
			return Receipt{}, err
		}
		h.putSettings(key, next)
		h.settingsWrite = h.Write(next.rows(key), nil)
		if e := h.groups[key]; e != nil {
			h.retime(e)
			h.act(e)
		}
		return h.settingsWrite, nil
	})
}

// Settings returns the settings that were set for a group, which need not exist.
func (c *Coordinator) Settings(ctx context.Context, key Key) (map[string]string, error) {
	h, err := c.lock(ctx, key)
	if err != nil {
		return nil, err
	}
	values := maps.Clone(h.settings[key])
	return values, h.confirmSettings(ctx)
}

// Configured returns the namespace's groups with settings in one partition of
// catalog.Groups, in no order.
func (c *Coordinator) Configured(ctx context.Context, namespace string, index int32) (names []string, err error) {
	h, err := c.homes.Lock(ctx, catalog.Groups.Partition(index))
	if err != nil {
		return nil, err
	}
	for key := range h.settings {
		if key.Namespace == namespace {
			names = append(names, key.Name)
		}
	}
	return names, h.confirmSettings(ctx)
}

// confirmSettings unlocks h, and proves that the settings just read are durable
// and current.
func (h *home) confirmSettings(ctx context.Context) error {
	latest := h.settingsWrite
	h.Unlock()
	return cmp.Or(latest.Wait(ctx), h.Confirm(ctx))
}
