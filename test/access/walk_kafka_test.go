package access_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/protocol/kafka"
	"github.com/millrace-io/millrace/test/internal/proc"
)

var (
	openAPIs = []kmsg.Key{kmsg.ApiVersions, kmsg.SASLHandshake, kmsg.SASLAuthenticate}
	// These answer any user, with only what is that user's to see.
	usersAPIs = []kmsg.Key{kmsg.DescribeCluster, kmsg.ListGroups, kmsg.ListTransactions}
	// These give a tenant's administrator the tenant's own.
	administratorsAPIs = []kmsg.Key{kmsg.DescribeClientQuotas, kmsg.DescribeUserSCRAMCredentials}

	readersAPIs = []kmsg.Key{
		kmsg.Metadata, kmsg.DescribeTopicPartitions, kmsg.DescribeConfigs, kmsg.DescribeProducers, kmsg.Fetch, kmsg.ListOffsets, kmsg.OffsetForLeaderEpoch,
		kmsg.FindCoordinator, kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat, kmsg.LeaveGroup, kmsg.DescribeGroups, kmsg.OffsetCommit, kmsg.OffsetFetch,
		kmsg.ConsumerGroupHeartbeat, kmsg.ConsumerGroupDescribe, kmsg.ShareGroupHeartbeat, kmsg.ShareGroupDescribe, kmsg.ShareFetch, kmsg.ShareAcknowledge,
		kmsg.DescribeShareGroupOffsets, kmsg.AlterShareGroupOffsets,
	}
	operatorsAPIs = []kmsg.Key{kmsg.DescribeACLs, kmsg.DescribeLogDirs, kmsg.DescribeQuorum, kmsg.ListPartitionReassignments, kmsg.ListConfigResources}

	denials = []error{kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed, kerr.ClusterAuthorizationFailed}
)

func (r rig) topicID(name string) [16]byte {
	return must(kadm.NewClient(r.kafka()).ListTopics(r.ctx, name))[name].ID
}

// wire is a Kafka connection that sends a request just as it is given.
type wire struct {
	net.Conn
	rig
}

func (r rig) wire(address string) wire {
	w := wire{must(new(net.Dialer).DialContext(r.ctx, "tcp", address)), r}
	r.t.Cleanup(func() { w.Close() })
	if r.user != "" {
		must(w.ask(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}))
		resp := must(w.ask(&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: []byte("\x00" + r.user + "\x00" + password)}))
		r.check(errors.Join(failures(resp)...))
	}
	return w
}

func (w wire) ask(req kmsg.Request) (kmsg.Response, error) {
	_ = w.SetDeadline(time.Now().Add(proc.Patience)) // the write fails too
	if _, err := w.Write(new(kmsg.RequestFormatter).AppendRequest(nil, req, 1)); err != nil {
		return nil, err
	}
	var size uint32
	if err := binary.Read(w, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(w, frame); err != nil {
		return nil, err
	}
	resp, body := req.ResponseKind(), frame[4:]
	if resp.IsFlexible() && req.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:]
	}
	return resp, resp.ReadFrom(body)
}

// failures returns the error of each code in a response that is not zero.
func failures(resp kmsg.Response) (errs []error) {
	var visit func(v reflect.Value, name string)
	visit = func(v reflect.Value, name string) {
		switch {
		case v.Kind() == reflect.Int16 && strings.HasSuffix(name, "ErrorCode") && v.Int() != 0:
			errs = append(errs, kerr.ErrorForCode(int16(v.Int())))
		case v.Kind() == reflect.Slice:
			for _, item := range v.Seq2() {
				visit(item, "")
			}
		case v.Kind() == reflect.Struct:
			for field, value := range v.Fields() {
				visit(value, field.Name)
			}
		}
	}
	visit(reflect.ValueOf(resp).Elem(), "")
	return errs
}

// kafkaRequest returns one with an item in each list, which names the target wherever it can.
func (a target) kafkaRequest(key kmsg.Key, version int16) kmsg.Request {
	topic, group, user := a.name("topic"), a.name("group"), a.name("user")
	values := map[string]any{
		"Topic": topic, "TopicNames": topic, "SubscribedTopicNames": topic, "ResourceName": topic, "TopicID": a.topicID,
		"Group": group, "GroupID": group, "Groups": group, "GroupIDs": group, "CoordinatorKey": group, "CoordinatorKeys": group,
		"TransactionalID": a.name("transaction"), "TransactionalIDs": a.name("transaction"),
		"MemberID": "AAAAAAAAAAAAAAAAAAAAAQ", "ProtocolType": "consumer", "Principal": "User:*", "Host": "*", "EntityType": "user", "Type": "user",
		"Acks": -1, "NumPartitions": 1, "ReplicationFactor": 1, "Count": 2, "PartitionMaxBytes": 1 << 20, "MaxBytes": 1 << 20, "MaxRecords": 1, "BatchSize": 1,
		"SessionTimeoutMillis": 10_000, "RebalanceTimeoutMillis": 100, "TransactionTimeoutMillis": 10_000, "ResponsePartitionLimit": 10,
		"ResourceType": 2, "ResourceTypes": 2, "ResourcePatternType": 3, "Operation": 3, "PermissionType": 3, "Mechanism": 1, "Iterations": 4096,
		"Name": "retention.ms", "Key": "producer_byte_rate", "Value": 1, "Match": user,
	}
	switch key {
	case kmsg.DescribeUserSCRAMCredentials, kmsg.AlterUserSCRAMCredentials, kmsg.AlterClientQuotas:
		values["Name"], values["Deletions"] = a.tenant+"/"+user, omitted{}
	case kmsg.DeleteTopics:
		values["Topic"] = omitted{} // it has the id
	case kmsg.DescribeCluster:
		values["EndpointType"] = 1
	case kmsg.DescribeQuorum:
		values["Topic"] = "__cluster_metadata"
	case kmsg.ShareFetch:
		values["AcknowledgementBatches"] = omitted{}
	case kmsg.ShareAcknowledge:
		values["ShareSessionEpoch"] = 1
	}
	req := key.Request()
	req.SetVersion(version)
	fill(reflect.ValueOf(req).Elem(), "", values)
	return req
}

type omitted struct{}

func fill(v reflect.Value, name string, values map[string]any) {
	value := reflect.ValueOf(values[name])
	switch kind := v.Kind(); {
	case slices.Contains(leftOut, name) || values[name] == omitted{} || !v.CanSet():
	case kind == reflect.Struct:
		if defaulted, ok := v.Addr().Interface().(interface{ Default() }); ok && name != "" {
			defaulted.Default()
		}
		for field, inner := range v.Fields() {
			fill(inner, field.Name, values)
		}
	case kind == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), name, values)
	case !value.IsValid():
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), name, values)
	case kind == reflect.String:
		v.SetString(fmt.Sprint(value))
	case value.CanConvert(v.Type()):
		v.Set(value.Convert(v.Type()))
	}
}

// leftOut is the fields that would make a request malformed, or narrow its answer.
var leftOut = []string{
	"UnknownTags", "ForgottenTopics", "ForgottenTopicsData", "ReplicaAssignment", "Assignment", "Cursor",
	"StatesFilter", "TypesFilter", "StateFilters", "ProducerIDFilters",
}

func walkKafka(t *testing.T, w walkers, door string, actual, ghost target) {
	// door puts its clients in the guarded namespace, whatever their tenant.
	outsider, atHome, idler := w.outsider.wire(door), w.outsider.wire(w.outsider.Kafka), w.idler.wire(door)
	operator, reader := w.operator.wire(door), w.reader.wire(door)
	versions := must(idler.ask(kmsg.NewPtrApiVersionsRequest())).(*kmsg.ApiVersionsResponse).ApiKeys
	served := kafka.Served()
	if len(versions) != len(served) {
		t.Fatalf("ApiVersions lists %d of %d", len(versions), len(served))
	}
	own := target{tenant: "globex", prefix: "own", topicID: actual.topicID}

	for _, key := range slices.Sorted(maps.Keys(served)) {
		if open := slices.Contains(openAPIs, key); open == served[key] {
			t.Errorf("%s needs a login: %t", key.Name(), served[key])
		} else if open {
			continue
		}
		api := versions[slices.IndexFunc(versions, func(v kmsg.ApiVersionsResponseApiKey) bool { return v.ApiKey == key.Int16() })]
		stranger := w.nobody.wire(door)
		if resp, err := stranger.ask(actual.kafkaRequest(key, api.MaxVersion)); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%s as nobody: got %+v and %v, want the connection closed", key.Name(), resp, err)
		}
		for version := api.MinVersion; version <= api.MaxVersion; version++ {
			ask := func(conn wire, a target) []error {
				req := a.kafkaRequest(key, version)
				resp, err := conn.ask(req)
				if err != nil {
					t.Fatalf("%s v%d as %s: %v", key.Name(), version, conn.user, err)
				}
				if name := w.leak(conn.rig, string(req.AppendTo(nil)), string(resp.AppendTo(nil))); name != "" {
					t.Errorf("%s v%d tells %s of %s", key.Name(), version, conn.user, name)
				}
				// Its first versions have no error code, and refuse by listing no directory.
				if dirs, ok := resp.(*kmsg.DescribeLogDirsResponse); ok && version < 3 && len(dirs.Dirs) == 0 {
					return []error{kerr.ClusterAuthorizationFailed}
				}
				return failures(resp)
			}
			// expect checks that a user is refused, unless the API is among those allowed.
			expect := func(conn wire, a target, allowed ...[]kmsg.Key) []error {
				errs := ask(conn, a)
				denied := slices.ContainsFunc(errs, func(err error) bool {
					return slices.Contains(denials, err) || conn.user == w.outsider.user && errors.Is(err, kerr.UnknownTopicID)
				})
				if denied == slices.Contains(slices.Concat(allowed...), key) {
					t.Errorf("%s v%d as %s: got %.100v", key.Name(), version, conn.user, errs)
				}
				return errs
			}
			if got, other := expect(outsider, actual, usersAPIs, administratorsAPIs), ask(outsider, ghost); !slices.Equal(got, other) {
				t.Errorf("%s v%d lets another tenant tell what exists: %.50v against %.50v", key.Name(), version, got, other)
			}
			// Kafka tells anyone whether a topic's id is in use, though not whether a name is.
			byName := ghost
			byName.topicID = actual.topicID
			if got, other := expect(idler, actual, usersAPIs), ask(idler, byName); !slices.Equal(got, other) {
				t.Errorf("%s v%d lets a user with no rights tell what exists: %.50v against %.50v", key.Name(), version, got, other)
			}
			expect(operator, actual, usersAPIs, operatorsAPIs)
			expect(reader, actual, usersAPIs, readersAPIs)
			ask(atHome, own) // where it may do anything, but must get nothing by the id of another's topic
		}
	}
}
