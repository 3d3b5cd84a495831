package catalog

import "github.com/millrace-io/millrace/internal/partition"

// maxNews is how far behind a reader of news may fall.
const maxNews = 1 << 16

// news is a ring of the latest records to have changed, so that work which
// follows a large table costs as much as its changes do, and not as its size.
type news[ID any] struct {
	ids   []ID
	count uint64
}

func (n *news[ID]) add(id ID) {
	if len(n.ids) < maxNews {
		n.ids = append(n.ids, id)
	} else {
		n.ids[n.count%maxNews] = id
	}
	n.count++
}

func (n *news[ID]) since(count uint64) (ids []ID, known bool) {
	if n.count-count > maxNews {
		return nil, false
	}
	for ; count < n.count; count++ {
		ids = append(ids, n.ids[count%maxNews])
	}
	return ids, true
}

// Version grows whenever a topic is created, altered or deleted, or loses a
// subscription.
func (t *Topics) Version() uint64 {
	t.catalog.mu.RLock()
	defer t.catalog.mu.RUnlock()
	return t.news.count
}

// News returns the topics that have raised Version from since, some perhaps more
// than once. If those are too many to remember, it reports false, and the caller
// must look at every topic.
func (t *Topics) News(since uint64) (ids []partition.TopicID, known bool) {
	t.catalog.mu.RLock()
	defer t.catalog.mu.RUnlock()
	return t.news.since(since)
}

// LedgerNews is the like of Topics.News for ledgers that have changed or lost
// their last reference. next is the since for the next call.
func (c *Catalog) LedgerNews(since uint64) (ids []LedgerID, next uint64, known bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	ids, known = c.ledgerNews.since(since)
	return ids, c.ledgerNews.count, known
}
