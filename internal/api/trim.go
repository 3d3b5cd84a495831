package api

import (
	"context"
	"net/http"
	"time"
)

// ToOffsets is a place for a trim: an offset for each of some partitions.
const ToOffsets Target = "offsets"

// Trim deletes the messages before a place.
type Trim struct {
	Before Target `json:"before"`
	// Offset goes with ToOffset, Time with ToTime, and Offsets with ToOffsets.
	Offset  *int64          `json:"offset,omitempty"`
	Time    *time.Time      `json:"time,omitempty"`
	Offsets map[int32]int64 `json:"offsets,omitempty"`
	// Partitions is by default all. It does not go with Offsets.
	Partitions []int32 `json:"partitions,omitempty"`
}

// TrimResult says how each partition's start moved.
type TrimResult struct {
	Partitions []Trimmed `json:"partitions"`
	DryRun     bool      `json:"dryRun"`
}

// Trimmed is a partition's first offset on either side of a trim.
type Trimmed struct {
	Partition int32 `json:"partition"`
	Before    int64 `json:"before"`
	// After is -1 if Error says why the trim is not known to have happened.
	After int64  `json:"after"`
	Error string `json:"error,omitempty"`
}

// TrimTopic deletes a topic's oldest messages.
func (c *Client) TrimTopic(ctx context.Context, name string, trim Trim, dryRun bool) (TrimResult, error) {
	return call[TrimResult](ctx, c, http.MethodPost, c.topicPath(name)+"/trim"+dryRunQuery(dryRun), trim)
}
