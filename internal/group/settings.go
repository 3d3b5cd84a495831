package group

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
)

// Definition describes a setting of groups, whose value is in milliseconds.
type Definition struct {
	Name, Doc         string
	Default, Min, Max time.Duration
}

var (
	heartbeatInterval = Definition{
		Name: "consumer.heartbeat.interval.ms", Doc: "How often a member on the consumer protocol calls the coordinator.",
		Default: 5 * time.Second, Min: 10 * time.Millisecond, Max: time.Minute,
	}
	sessionTimeout = Definition{
		Name: "consumer.session.timeout.ms", Doc: "How long a member on the consumer protocol may be silent before it is removed.",
		Default: 45 * time.Second, Min: MinSessionTimeout, Max: MaxSessionTimeout,
	}
)

// Definitions returns the settings that a group has, by name.
func Definitions() []Definition { return []Definition{heartbeatInterval, sessionTimeout} }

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

// timing is the pace of a group on the consumer protocol.
type timing struct{ interval, session time.Duration }

func (s settings) timing() timing {
	return timing{s.duration(heartbeatInterval), s.duration(sessionTimeout)}
}

func (s settings) duration(d Definition) time.Duration {
	if millis, err := strconv.ParseInt(s[d.Name], 10, 32); err == nil {
		return time.Duration(millis) * time.Millisecond
	}
	return d.Default
}

func define(name string) (Definition, error) {
	var names []string
	for _, d := range Definitions() {
		if d.Name == name {
			return d, nil
		}
		names = append(names, d.Name)
	}
	return Definition{}, fmt.Errorf("%w: %.100q is not one of %s", ErrInvalidSetting, name, strings.Join(names, ", "))
}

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
		millis, err := strconv.ParseInt(strings.TrimSpace(change.Set[name]), 10, 32)
		if least, most := d.Min.Milliseconds(), d.Max.Milliseconds(); err != nil || millis < least || millis > most {
			return nil, fmt.Errorf("%w: %s must be from %d to %d, not %.40q", ErrInvalidSetting, name, least, most, change.Set[name])
		}
		next[name] = strconv.FormatInt(millis, 10)
	}
	if t := next.timing(); t.interval >= t.session {
		return nil, fmt.Errorf("%w: %s (%d) must be less than %s (%d)", ErrInvalidSetting,
			heartbeatInterval.Name, t.interval.Milliseconds(), sessionTimeout.Name, t.session.Milliseconds())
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
			if g, ok := e.membership.(*consumerGroup); ok {
				g.retime(time.Now(), next.timing())
				h.act(e)
			}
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
