package kafka

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/partition"
)

const (
	// maxSessionPartitions bounds the partitions that all connections remember
	// between fetches. Past it, clients are given no session and send full ones.
	maxSessionPartitions = 500_000

	// The epochs of a full fetch, which does or does not ask for a session.
	openSession, noSession = 0, -1
)

// A session is the partitions that a connection fetches (KIP-227). It lives and
// dies with the connection, so it needs no lock and no expiry. A client that
// uses no sessions has one too, without an id, which saves watching the same
// partitions anew for each request.
type session struct {
	opener    *broker.Caller
	id, epoch int32
	byID      bool
	topics    map[topicRef]*fetchTopic
	size      int // partitions in topics
	counted   int // this session's share of the server's sessionPartitions
	// unfit marks a session that holds a name too long to be worth keeping.
	unfit bool

	watcher *partition.Watcher
	watched map[partition.ID]*fetchPart
	// due is the partitions that may have something to report, longest waiting
	// first. The others cost a fetch nothing.
	due []*fetchPart

	// round counts requests. The rest is scratch space for the one in progress.
	round   uint64
	touched []*fetchPart
	fed     []*fetchPart
	news    []partition.ID
	batches partition.Batches
	cuts    []cut
	vectors [][]byte
}

type fetchTopic struct {
	topicRef
	parts    map[int32]*fetchPart
	answered []*fetchPart // scratch space for a response
}

type extent struct{ start, stable, end int64 }

type fetchPart struct {
	topic *fetchTopic
	index int32
	id    partition.ID // zero until found, and again once its topic is deleted

	// What the client asked for.
	offset          int64
	maxBytes, epoch int32

	// What the last read found. Its batches are List[from:to] of the session's.
	extent
	err                    error
	from, to               int
	abortedFrom, abortedTo int
	// What the client was last told.
	told extent

	due       bool
	touchedIn uint64 // the last round that named or read it
}

// enterSession brings the connection's session up to date with req, or returns
// the error that tells the client to start again with a full fetch.
func (r *request) enterSession(req *kmsg.FetchRequest) *kerr.Error {
	s, byID := r.session, r.version >= fetchTopicIDsFrom
	full := req.SessionEpoch == openSession || req.SessionEpoch == noSession
	switch {
	case full:
		if s == nil || s.byID != byID {
			r.endSession()
			s = &session{
				opener: r.caller, byID: byID, topics: map[topicRef]*fetchTopic{},
				watcher: partition.NewWatcher(), watched: map[partition.ID]*fetchPart{},
			}
			r.session = s
		}
		if s.id, s.epoch = 0, openSession; req.SessionEpoch == openSession {
			s.id = 1 + rand.Int32N(math.MaxInt32)
		}
		for _, part := range s.due {
			part.due = false
		}
		s.due = s.due[:0] // a full fetch is served in the client's order
	case s == nil || s.id == 0 || s.id != req.SessionID:
		return kerr.FetchSessionIDNotFound
	case s.epoch != req.SessionEpoch:
		return kerr.InvalidFetchSessionEpoch
	case s.byID != byID:
		return kerr.FetchSessionTopicIDError
	}
	s.epoch = s.epoch%math.MaxInt32 + 1
	s.round++
	s.touched = s.touched[:0]

	s.add(req.Topics, full)
	if full {
		s.keepOnlyTouched()
	} else {
		s.forget(req.ForgottenTopics)
	}
	total := r.sessionPartitions.Add(int64(s.size - s.counted))
	s.unfit = s.unfit || s.size > s.counted && (total > maxSessionPartitions || s.size > maxRequestPartitions)
	s.counted = s.size
	if s.unfit {
		if s.id = 0; !full {
			return kerr.FetchSessionIDNotFound
		}
	}
	return nil
}

func (s *session) add(topics []kmsg.FetchRequestTopic, full bool) {
	for _, t := range topics {
		ref := topicRef{name: t.Topic, uuid: t.TopicID, byID: s.byID}
		topic := s.topics[ref]
		if topic == nil && len(t.Partitions) > 0 {
			topic = &fetchTopic{topicRef: ref, parts: map[int32]*fetchPart{}}
			s.topics[ref] = topic
			s.unfit = s.unfit || len(ref.name) > broker.MaxNameBytes
		}
		for i := range t.Partitions {
			p := &t.Partitions[i]
			part := topic.parts[p.Partition]
			if part == nil {
				part = &fetchPart{topic: topic, index: p.Partition, told: extent{-1, -1, -1}}
				topic.parts[p.Partition] = part
				s.size++
			}
			part.offset, part.maxBytes, part.epoch = p.FetchOffset, p.PartitionMaxBytes, p.CurrentLeaderEpoch
			s.markDue(part)
			if full {
				s.touch(part)
			}
		}
	}
}

func (s *session) markDue(part *fetchPart) {
	if !part.due {
		part.due = true
		s.due = append(s.due, part)
	}
}

func (s *session) touch(part *fetchPart) {
	if part.touchedIn != s.round {
		part.touchedIn = s.round
		s.touched = append(s.touched, part)
	}
}

// takeNews makes due the partitions that have changed.
func (s *session) takeNews() {
	s.news = s.watcher.Take(s.news[:0])
	for _, id := range s.news {
		if part := s.watched[id]; part != nil {
			s.markDue(part)
		}
	}
}

func (s *session) keepOnlyTouched() {
	if len(s.touched) == s.size {
		return
	}
	for _, topic := range s.topics {
		for _, part := range topic.parts {
			if part.touchedIn != s.round {
				s.remove(part)
			}
		}
	}
}

func (s *session) forget(topics []kmsg.FetchRequestForgottenTopic) {
	if len(topics) == 0 {
		return
	}
	for _, t := range topics {
		if topic := s.topics[topicRef{name: t.Topic, uuid: t.TopicID, byID: s.byID}]; topic != nil {
			for _, index := range t.Partitions {
				if part := topic.parts[index]; part != nil {
					s.remove(part)
				}
			}
		}
	}
	s.due = slices.DeleteFunc(s.due, func(part *fetchPart) bool { return !part.due })
}

func (s *session) remove(part *fetchPart) {
	s.unwatch(part)
	part.due = false
	s.size--
	if delete(part.topic.parts, part.index); len(part.topic.parts) == 0 {
		delete(s.topics, part.topic.topicRef)
	}
}

// watch finds the partition that part names, and watches it.
func (s *session) watch(c *conn, lookup *broker.Lookup, part *fetchPart) error {
	topic, err := c.dataTopic(lookup, part.topic.topicRef)
	id, err := c.dataPartition(lookup, topic, err, part.index)
	if err == nil {
		part.id, s.watched[id] = id, part
		s.opener.Watch(id, s.watcher)
	}
	return err
}

func (s *session) unwatch(part *fetchPart) {
	if part.found() {
		s.opener.Unwatch(part.id, s.watcher)
		delete(s.watched, part.id)
		part.id = partition.ID{}
	}
}

func (p *fetchPart) found() bool { return p.id.Topic != 0 }

func (c *conn) endSession() {
	if s := c.session; s != nil {
		for _, part := range s.watched {
			s.unwatch(part)
		}
		c.sessionPartitions.Add(-int64(s.counted))
		c.session = nil
	}
}
