//go:build long && linux

package differential

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/test/internal/proc"
)

// A step is a request and its answer, both as they are compared.
type step struct {
	// about is the request's name, after that of its case if it has one.
	about, request string
	answer         answer
}

// finished is the last step of a script that was played to its end.
const finished = "finished"

// A session is one script being played to one server. A script must roll the dice
// equally often on both, so its waits and look-ups roll none.
type session struct {
	*world
	normaliser
	dice *rand.Rand
	// prefix starts the names that the session makes up.
	prefix string
	steps  []step
	// label names the case that the next step is.
	label string

	bootstrap *conn
	nodes     map[int32]*conn
	others    []*conn
	topicIDs  map[string][16]byte
	marks     int
}

func (w *world) play(server string, sc script, seed uint64) []step {
	s := &session{
		world: w, dice: rand.New(rand.NewPCG(seed, 0)), prefix: fmt.Sprintf("%s-%d-", sc.name, seed),
		bootstrap: &conn{address: server}, nodes: map[int32]*conn{}, topicIDs: map[string][16]byte{},
	}
	s.normaliser = normaliser{prefix: s.prefix, since: w.began, aliases: map[string]string{}}
	done := make(chan struct{})
	go func() {
		defer close(done)
		// An answer of an unforeseen shape must fail the test, not leave its servers running.
		defer func() {
			if cause := recover(); cause != nil {
				s.steps = append(s.steps, step{about: "panicked", request: fmt.Sprintf("%v\n%s", cause, debug.Stack()), answer: answer{}})
			}
		}()
		s.await("the brokers", func() bool { return len(s.metadata().Brokers) > 0 })
		sc.play(s)
		s.steps = append(s.steps, step{about: finished, answer: answer{}})
	}()
	<-done
	for _, c := range slices.AppendSeq(append(s.others, s.bootstrap), maps.Values(s.nodes)) {
		c.close()
	}
	return s.steps
}

// abandon ends the script.
func (s *session) abandon(format string, args ...any) {
	s.steps = append(s.steps, step{about: "gave up", request: fmt.Sprintf(format, args...), answer: answer{}})
	runtime.Goexit()
}

func (s *session) await(what string, holds func() bool) {
	for deadline := time.Now().Add(proc.Patience); !holds(); time.Sleep(3 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.abandon("waiting for %s", what)
		}
	}
}

func (s *session) name(suffix string) string { return s.prefix + suffix }

func pick[T any](s *session, choices ...T) T { return choices[s.dice.IntN(len(choices))] }

// oneIn is true once in n times.
func (s *session) oneIn(n int) bool { return s.dice.IntN(n) == 0 }

// as names the next step, so that a known difference can be confined to it.
func (s *session) as(label string) *session {
	s.label = label + ": "
	return s
}

// newest is above every version.
const newest = 99

// ask sends a request at any version that both servers have.
func (s *session) ask(req kmsg.Request) kmsg.Response { return s.askAt(0, newest, req) }

// askAt is ask, within some versions. Half of the time it takes the highest.
func (s *session) askAt(lowest, highest int16, req kmsg.Request) kmsg.Response {
	s.chooseVersion(lowest, highest, req)
	resp, err := s.deliver(req)
	return s.note(req, resp, err)
}

func (s *session) chooseVersion(lowest, highest int16, req kmsg.Request) {
	served, ok := s.versions[req.Key()]
	if !ok {
		s.abandon("%s is not served by both", kmsg.NameForKey(req.Key()))
	}
	highest = min(highest, served[1], req.MaxVersion())
	lowest = min(max(lowest, served[0]), highest)
	req.SetVersion(pick(s, highest, lowest+int16(s.dice.IntN(int(highest-lowest)+1))))
}

// note adds a step. A request that closed its connection yields an empty response.
func (s *session) note(req kmsg.Request, resp kmsg.Response, err error) kmsg.Response {
	st := step{about: s.label + kmsg.NameForKey(req.Key()), request: show(req)}
	switch s.label = ""; {
	case errors.Is(err, os.ErrDeadlineExceeded):
		s.abandon("no answer to %s %s", st.about, st.request)
	case err != nil:
		st.answer, resp = answer{"ErrorCode": "connection closed"}, req.ResponseKind()
	default:
		st.answer = s.normalise(resp)
	}
	s.steps = append(s.steps, st)
	return resp
}

// passing holds the errors that say only "not here" or "not yet".
var passing = []*kerr.Error{
	kerr.NotLeaderForPartition, kerr.LeaderNotAvailable, kerr.NotCoordinator, kerr.CoordinatorNotAvailable,
	kerr.CoordinatorLoadInProgress, kerr.ConcurrentTransactions,
}

// deliver takes a request to the node that serves it, and retries as a client would.
func (s *session) deliver(req kmsg.Request) (kmsg.Response, error) {
	const persistence = 15 * time.Second
	for deadline := time.Now().Add(persistence); ; time.Sleep(5 * time.Millisecond) {
		resp, err := s.route(req).exchange(req)
		if err != nil || time.Now().After(deadline) || !slices.ContainsFunc(codesIn(reflect.ValueOf(resp)), func(code int16) bool {
			return slices.Contains(passing, kerr.TypedErrorForCode(code))
		}) {
			return resp, err
		}
	}
}

// quietly sends a request that is not compared, at the newest version.
func quietly[Resp kmsg.Response](s *session, req kmsg.Request) Resp {
	req.SetVersion(min(s.versions[req.Key()][1], req.MaxVersion()))
	resp, err := s.deliver(req)
	if err != nil {
		s.abandon("%s: %v", kmsg.NameForKey(req.Key()), err)
	}
	return resp.(Resp)
}

func (s *session) metadata(topics ...string) *kmsg.MetadataResponse {
	req := metadataRequest(topics...)
	req.Version = 12
	resp, err := s.bootstrap.exchange(req)
	if err != nil {
		s.abandon("Metadata: %v", err)
	}
	for _, b := range resp.(*kmsg.MetadataResponse).Brokers {
		if s.nodes[b.NodeID] == nil {
			s.nodes[b.NodeID] = &conn{address: net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))}
		}
	}
	return resp.(*kmsg.MetadataResponse)
}

// route finds the leader of a request's first partition, or its coordinator.
// Other requests, and those that name nothing real, go to each node in turn.
func (s *session) route(req kmsg.Request) *conn {
	id := int32(-1)
	switch v := reflect.ValueOf(req).Elem(); kmsg.Key(req.Key()) {
	case kmsg.Produce, kmsg.Fetch, kmsg.ListOffsets, kmsg.OffsetForLeaderEpoch, kmsg.DeleteRecords, kmsg.DescribeProducers, kmsg.DescribeLogDirs:
		if topics := v.FieldByName("Topics"); topics.Len() > 0 && topics.Index(0).FieldByName("Partitions").Len() > 0 {
			index := topics.Index(0).FieldByName("Partitions").Index(0)
			if index.Kind() == reflect.Struct {
				index = index.FieldByName("Partition")
			}
			id = s.leader(topics.Index(0).FieldByName("Topic").String(), int32(index.Int())).Leader
		}
	default:
		for _, by := range []struct {
			field string
			kind  int8
		}{{"Group", 0}, {"Groups", 0}, {"TransactionalID", 1}, {"TransactionalIDs", 1}} {
			key := reflect.Indirect(v.FieldByName(by.field))
			if key.Kind() == reflect.Slice && key.Len() > 0 {
				key = key.Index(0)
			}
			if key.Kind() == reflect.String && (by.kind == 1 || req.Key() != kmsg.AddOffsetsToTxn.Int16()) {
				id = s.coordinator(key.String(), by.kind)
				break
			}
		}
	}
	if s.nodes[id] == nil {
		s.metadata()
	}
	if ids := slices.Sorted(maps.Keys(s.nodes)); s.nodes[id] == nil {
		id = ids[len(s.steps)%len(ids)]
	}
	return s.nodes[id]
}

func (s *session) leader(topic string, index int32) kmsg.MetadataResponseTopicPartition {
	for _, p := range s.metadata(topic).Topics[0].Partitions {
		if p.Partition == index {
			return p
		}
	}
	return kmsg.MetadataResponseTopicPartition{Leader: -1}
}

func (s *session) coordinator(key string, kind int8) int32 {
	return quietly[*kmsg.FindCoordinatorResponse](s, &kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKeys: []string{key}}).Coordinators[0].NodeID
}

// begin sends a request whose answer has to wait for others, on a connection of
// its own. The function that it returns collects the answer.
func (s *session) begin(lowest int16, req kmsg.Request) func() kmsg.Response {
	s.chooseVersion(lowest, newest, req)
	c := &conn{address: s.route(req).address}
	s.others = append(s.others, c)
	if err := c.send(req); err != nil {
		s.abandon("%s: %v", kmsg.NameForKey(req.Key()), err)
	}
	return func() kmsg.Response {
		defer c.close()
		resp, err := c.receive(req)
		return s.note(req, resp, err)
	}
}

// askEach asks every node, and joins the lists that they have in field.
func (s *session) askEach(lowest int16, req kmsg.Request, field string) {
	s.chooseVersion(lowest, newest, req)
	var all kmsg.Response
	s.await("every coordinator", func() bool {
		all = nil
		for _, c := range s.nodes {
			resp, err := c.exchange(req)
			if err != nil || slices.Contains(codesIn(reflect.ValueOf(resp)), kerr.CoordinatorLoadInProgress.Code) {
				return false
			}
			if list := reflect.ValueOf(resp).Elem().FieldByName(field); all != nil {
				list.Set(reflect.AppendSlice(list, reflect.ValueOf(all).Elem().FieldByName(field)))
			}
			all = resp
		}
		return true
	})
	s.note(req, all, nil)
}

// settle waits until every node has applied the changes to topics so far, which
// Kafka does after it answers. Changes apply in order, so it makes one more and
// looks for that; and twice, since a change shows just before it takes effect.
func (s *session) settle() {
	mark := s.name("mark")
	if s.marks == 0 {
		quietly[kmsg.Response](s, createRequest(newTopic(mark, 1, -1)))
	}
	for range 2 {
		s.marks++
		value := strconv.Itoa(s.marks)
		quietly[kmsg.Response](s, alterRequest(kmsg.ConfigResourceTypeTopic, mark, set("flush.ms", value)))
		req := describeRequest(kmsg.ConfigResourceTypeTopic, mark, "flush.ms")
		req.Version = 4
		for _, c := range s.nodes {
			s.await("a change to topics", func() bool {
				resp, err := c.exchange(req)
				if err != nil {
					return false
				}
				configs := resp.(*kmsg.DescribeConfigsResponse).Resources[0].Configs
				return len(configs) == 1 && *configs[0].Value == value
			})
		}
	}
}

// topic makes a topic with the server's default replication, and returns its name.
func (s *session) topic(suffix string, partitions int32, settings ...string) string {
	name := s.name(suffix)
	created := quietly[*kmsg.CreateTopicsResponse](s, createRequest(newTopic(name, partitions, -1, settings...))).Topics[0]
	if created.ErrorCode != 0 {
		s.abandon("create %s: %v", name, kerr.ErrorForCode(created.ErrorCode))
	}
	s.topicIDs[name] = created.TopicID
	s.alias("TopicID", created.TopicID) // before a list can show it in an order of its own
	s.settle()
	// A shard raises its epoch as it opens, which must not happen under a script.
	for i := range partitions {
		quietly[kmsg.Response](s, listOffsetsRequest(name, i, -1))
	}
	s.settle()
	return name
}

// id returns a topic's id, or one that no topic has.
func (s *session) id(topic string) [16]byte {
	if id, ok := s.topicIDs[topic]; ok {
		return id
	}
	return [16]byte{0: 7, 15: 7}
}
