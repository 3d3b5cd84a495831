package queue

import (
	"fmt"
	"iter"
	"regexp"

	"github.com/millrace-io/millrace/internal/catalog"
)

const maxExpressionBytes = 1000

// Matcher picks the topics of a namespace whose whole short names match a regular
// expression.
type Matcher struct {
	namespace string
	compiled  *regexp.Regexp
}

// NewMatcher fails with ErrInvalid.
func NewMatcher(namespace, expression string) (Matcher, error) {
	if expression == "" || len(expression) > maxExpressionBytes {
		return Matcher{}, fmt.Errorf("%w: a pattern has 1 to %d bytes", ErrInvalid, maxExpressionBytes)
	}
	compiled, err := regexp.Compile(expression)
	if err != nil {
		return Matcher{}, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	compiled.Longest()
	return Matcher{namespace, compiled}, nil
}

// Matches reports whether it picks topic, which may be nil.
func (m Matcher) Matches(topic *catalog.Topic) bool {
	return topic != nil && topic.Namespace() == m.namespace && m.compiled.FindString(topic.ShortName()) == topic.ShortName()
}

// All yields those that it picks, by name. It looks only at the topics that begin
// as the expression does.
func (m Matcher) All(cat *catalog.Catalog) iter.Seq[*catalog.Topic] {
	literal, _ := m.compiled.LiteralPrefix()
	return func(yield func(*catalog.Topic) bool) {
		for topic := range cat.Topics.Ascend(m.namespace+"/"+literal, "") {
			if m.Matches(topic) && !yield(topic) {
				return
			}
		}
	}
}

// Since yields those that it picks and that have changed since a version of the
// catalog's topics, and perhaps others that it picks.
func (m Matcher) Since(cat *catalog.Catalog, version uint64) iter.Seq[*catalog.Topic] {
	ids, known := cat.Topics.News(version)
	if !known {
		return m.All(cat)
	}
	return func(yield func(*catalog.Topic) bool) {
		for _, id := range ids {
			if topic := cat.TopicByID(id); m.Matches(topic) && !yield(topic) {
				return
			}
		}
	}
}
