package broker

import (
	"context"
	"iter"
	"strings"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
)

// maxSearched bounds the topics that one page of a listing looks at.
const maxSearched = 100_000

// Topics yields the namespace's topics by name, from a name on, as they were when
// it was called. It copies nothing. If the cluster's metadata cannot be reached,
// it yields them as this node last heard.
func (c *Caller) Topics(ctx context.Context, from string) (iter.Seq[*catalog.Topic], error) {
	all, err := c.ascend(ctx, "", from)
	return func(yield func(*catalog.Topic) bool) {
		for topic := range all {
			if c.may(access.Describe, access.Topic, ShortName(topic)) && !yield(topic) {
				return
			}
		}
	}, err
}

func (c *Caller) ascend(ctx context.Context, prefix, from string) (iter.Seq[*catalog.Topic], error) {
	if err := CheckNamespace(c.namespace); err != nil {
		return func(func(*catalog.Topic) bool) {}, err
	}
	_ = c.broker.sync(ctx)
	return c.broker.config.Catalog.Topics.Ascend(c.namespace+"/"+prefix, c.namespace+"/"+from), nil
}

// TopicQuery asks for a page of topics.
type TopicQuery struct {
	// Names must begin with Prefix, and have Contains in them in either case.
	Prefix, Contains string
	// After is the Next of the page before.
	After string
	Limit int
}

// TopicPage is part of a listing, by name.
type TopicPage struct {
	Topics []*catalog.Topic
	// Next is empty on the last page. Earlier ones may have few topics, or none.
	Next string
	// Total is how many topics the namespace has, whatever the query. It is zero
	// unless the caller may describe them all.
	Total int
}

// FindTopics returns a page of topics, in a time that does not depend on how many
// there are. A page ends only at a topic that the caller may describe, since Next
// gives away its name, so a long run of others makes it slower.
func (c *Caller) FindTopics(ctx context.Context, q TopicQuery) (page TopicPage, err error) {
	topics, err := c.ascend(ctx, q.Prefix, q.After+"\x00")
	some, all := c.reach(access.Describe)
	if err != nil || !some {
		return page, err
	}
	if all {
		page.Total = c.broker.config.Catalog.Topics.Count(c.namespace).Topics
	}
	contains, searched, last := strings.ToLower(q.Contains), 0, ""
	for topic := range topics {
		name := ShortName(topic)
		if searched++; !c.may(access.Describe, access.Topic, name) {
			continue
		}
		matches := contains == "" || strings.Contains(strings.ToLower(name), contains)
		if last != "" && searched > maxSearched || matches && len(page.Topics) == q.Limit {
			page.Next = last
			break
		}
		if last = name; matches {
			page.Topics = append(page.Topics, topic)
		}
	}
	return page, nil
}
