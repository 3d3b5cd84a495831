package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/group"
)

type alterGroupRequest struct {
	Key    group.Key            `json:"key"`
	Change group.SettingsChange `json:"change"`
}

var (
	groupSettingsCall = ownerCall[group.Key, map[string]string]{"group.settings",
		func(b *Broker, ctx context.Context, key group.Key) (map[string]string, error) {
			return b.config.Groups.Settings(ctx, key)
		}}
	alterGroupCall = ownerCall[alterGroupRequest, struct{}]{"group.alter",
		func(b *Broker, ctx context.Context, r alterGroupRequest) (struct{}, error) {
			return struct{}{}, b.itself(r.Key.Namespace).Group(r.Key.Name).alter(ctx, r.Change)
		}}
	configuredGroupsCall = ownerCall[listGroupsRequest, []string]{"group.configured",
		func(b *Broker, ctx context.Context, r listGroupsRequest) ([]string, error) {
			return b.config.Groups.Configured(ctx, r.Namespace, r.Index)
		}}
)

// GroupSettings returns every setting of a group, which need not exist. Like the
// calls below, it works on any node.
func (c *Caller) GroupSettings(ctx context.Context, name string) ([]Setting, error) {
	key, err := c.subscriptionKey(ctx, access.DescribeConfigs, name)
	if err != nil {
		return nil, groupSettingsError(err)
	}
	values, err := groupSettingsCall.at(ctx, c.broker, key.Partition(), key)
	if err != nil {
		return nil, groupSettingsError(err)
	}
	var settings []Setting
	for _, d := range group.Definitions() {
		value, set := values[d.Name]
		setting := Setting{Name: d.Name, Value: cmp.Or(value, d.Default), Default: d.Default, Type: String, Doc: d.Doc, Set: set}
		if d.Numeric {
			setting.Type = Int
		}
		settings = append(settings, setting)
	}
	return settings, nil
}

// AlterGroup changes a group's settings. They may be set before it exists, and
// they outlive it.
func (c *Caller) AlterGroup(ctx context.Context, name string, change Alteration) error {
	if len(change.Append)+len(change.Subtract) > 0 {
		return fmt.Errorf("%w: no setting of a group is a list", ErrInvalidSetting)
	}
	key, err := c.subscriptionKey(ctx, access.AlterConfigs, name)
	if err == nil {
		_, err = alterGroupCall.at(ctx, c.broker, key.Partition(), alterGroupRequest{key, group.SettingsChange{
			Set: change.Set, Unset: change.Unset, Replace: change.Replace, DryRun: change.DryRun,
		}})
	}
	if err == nil && !change.DryRun {
		c.auditChange("alter group", access.Group, name, "set=%v unset=%v", change.Set, change.Unset)
	}
	return groupSettingsError(err)
}

// GroupsWithSettings returns the sorted names of the groups that have any set.
func (c *Caller) GroupsWithSettings(ctx context.Context) ([]string, error) {
	names, err := atEveryHome(ctx, c.broker, c.namespace, configuredGroupsCall)
	slices.Sort(names)
	return visible(c, access.Group, names, func(name string) string { return name }), groupSettingsError(err)
}

// groupSettingsError gives a failure the terms of those about topics' settings.
func groupSettingsError(err error) error {
	switch {
	case err == nil, errors.Is(err, access.ErrDenied), errors.Is(err, group.ErrInvalidName), errors.Is(err, ErrInvalidName):
		return err
	case errors.Is(err, group.ErrInvalidSetting), errors.Is(err, group.ErrFull):
		return fmt.Errorf("%w: %s", ErrInvalidSetting, strings.TrimPrefix(err.Error(), group.ErrInvalidSetting.Error()+": "))
	}
	return unavailable(err)
}
