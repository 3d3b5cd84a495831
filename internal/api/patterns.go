package api

import (
	"context"
	"net/http"
)

// Pattern gives a subscription called Name to each topic whose whole name matches
// Expression, now or later.
type Pattern struct {
	Name       string `json:"name"`
	Expression string `json:"expression"`
	Terms
}

// PatternPage is part of a namespace's patterns, in order of name.
type PatternPage struct {
	Patterns []Pattern `json:"patterns"`
	// Next, unless this is the last page, is the `after` that gets the next.
	Next string `json:"next,omitempty"`
}

// Patterns returns a page of the patterns whose names begin with prefix.
func (c *Client) Patterns(ctx context.Context, prefix, after string) (PatternPage, error) {
	return call[PatternPage](ctx, c, http.MethodGet, c.namespacePath()+"/patterns"+query(map[string]any{"prefix": prefix, "after": after}), nil)
}

// Pattern returns one pattern.
func (c *Client) Pattern(ctx context.Context, name string) (Pattern, error) {
	return call[Pattern](ctx, c, http.MethodGet, c.sourcePath(Source{Name: name}), nil)
}

// CreatePattern creates a pattern.
func (c *Client) CreatePattern(ctx context.Context, pattern Pattern) (Pattern, error) {
	return call[Pattern](ctx, c, http.MethodPost, c.namespacePath()+"/patterns", pattern)
}
