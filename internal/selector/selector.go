// Package selector decides which records a subscription or a consumer wants, by
// a JMS selector. The language is package expr's; this one says what names mean.
//
// Matching allocates nothing for headers and keys, and reads a record's value
// only when a name in it decides the result.
package selector

import (
	"strings"

	"github.com/millrace-io/millrace/internal/expr"
	"github.com/millrace-io/millrace/internal/record"
)

// SyntaxError says where a selector is wrong, and why.
type SyntaxError = expr.SyntaxError

// Selector is immutable. A nil one matches every record.
type Selector struct {
	text      string
	condition expr.Func[record.Record]
}

// Parse reads a selector. As in JMS, a blank one is no selector, which is nil.
// Its error is a *SyntaxError.
func Parse(text string) (*Selector, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	node, err := expr.Parse(text)
	if err != nil {
		return nil, err
	}
	condition, err := expr.CompileCondition(node, resolve)
	if err != nil {
		return nil, err
	}
	return &Selector{node.String(), condition}, nil
}

// String returns the canonical form, which parses to the same selector.
func (s *Selector) String() string {
	if s == nil {
		return ""
	}
	return s.text
}

// Match reports whether the selector is TRUE of a record, not FALSE or unknown.
func (s *Selector) Match(r record.Record) bool { return s == nil || s.condition(r).IsTrue() }
