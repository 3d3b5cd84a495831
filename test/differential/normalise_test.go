//go:build long && linux

package differential

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// An answer holds a response's fields by path, such as
// Topics[orders].Partitions[0].ErrorCode. The order of a list does not count.
type answer map[string]string

// present is the value of an element of a list. Its fields follow it.
const present = "present"

func (a answer) failed() bool {
	for field, value := range a {
		if strings.HasSuffix(field, "ErrorCode") && value != "NONE" {
			return true
		}
	}
	return false
}

func (a answer) String() string {
	var text strings.Builder
	for _, field := range slices.Sorted(maps.Keys(a)) {
		if value := a[field]; value != present && value != `""` {
			fmt.Fprintf(&text, "%s=%s ", field[strings.LastIndexByte(field, '.')+1:], value)
		}
	}
	return text.String()
}

// A normaliser takes out of responses what two correct servers need not share:
// prose, addresses, clocks, and the ids that they make up.
type normaliser struct {
	prefix  string
	since   time.Time
	aliases map[string]string
}

var (
	ignored = []string{"Version", "ThrottleMillis", "UnknownTags", "ErrorMessage", "Documentation", "Brokers", "Nodes"}
	// Clients read nothing else beside an error.
	besideAnError = []string{"ErrorCode", "BaseOffset", "MemberID", "Members", "Topics", "Partitions"}
	// identities tell the elements of a list apart. The first that is set counts.
	identities = []string{"Topic", "TopicID", "Partition", "Group", "MemberID", "TransactionalID", "ProducerID", "ResourceName", "Name", "Key", "ApiKey"}
)

func (n *normaliser) normalise(resp kmsg.Response) answer {
	a := answer{}
	n.addStruct(a, kmsg.Key(resp.Key()), "", reflect.ValueOf(resp).Elem())
	return a
}

func (n *normaliser) addStruct(a answer, key kmsg.Key, path string, v reflect.Value) {
	code := v.FieldByName("ErrorCode")
	for field, value := range v.Fields() {
		name := field.Name
		if slices.Contains(ignored, name) || code.IsValid() && code.Int() != 0 && !slices.Contains(besideAnError, name) {
			continue
		}
		if name == "AbortedTransactions" {
			a[path+name] = n.aborted(v.Addr().Interface().(*kmsg.FetchResponseTopicPartition))
			continue
		}
		if text, ok := n.special(key, name, value); ok {
			a[path+name] = text
			continue
		}
		switch value = reflect.Indirect(value); {
		case !value.IsValid():
			a[path+name] = "null"
		case value.Kind() == reflect.Struct:
			n.addStruct(a, key, path+name+".", value)
		case value.Kind() == reflect.Slice && value.Type().Elem().Kind() == reflect.Struct:
			n.addList(a, key, path+name, value)
		default:
			a[path+name] = n.plain(value)
		}
	}
}

func (n *normaliser) addList(a answer, key kmsg.Key, path string, list reflect.Value) {
	for i := range list.Len() {
		element, identity := list.Index(i), ""
		for _, name := range identities {
			if field := reflect.Indirect(element.FieldByName(name)); field.IsValid() && (field.CanInt() || !field.IsZero()) {
				text, ok := n.special(key, name, field)
				if !ok {
					text = n.plain(field)
				}
				identity = strings.Trim(text, `"`)
				break
			}
		}
		// Scripts share the servers, and each sees only its own in a listing.
		if listing := key == kmsg.ListGroups || key == kmsg.ListTransactions || key == kmsg.ListConfigResources; listing && !strings.HasPrefix(identity, "~") {
			continue
		}
		at := fmt.Sprintf("%s[%s]", path, identity)
		for a[at] != "" {
			at += "'"
		}
		a[at] = present
		n.addStruct(a, key, at+".", element)
	}
}

// plain shows a value, with ~ for the session's prefix.
func (n *normaliser) plain(v reflect.Value) string {
	var text string
	switch value := v.Interface().(type) {
	case string, []byte:
		text = fmt.Sprintf("%q", value)
	case []int32:
		text = fmt.Sprint(slices.Sorted(slices.Values(value)))
	case []string:
		text = fmt.Sprint(slices.Sorted(slices.Values(value)))
	default:
		text = fmt.Sprint(value)
	}
	return strings.ReplaceAll(text, n.prefix, "~")
}

// special shows the fields that cannot be compared as they are.
func (n *normaliser) special(key kmsg.Key, name string, v reflect.Value) (string, bool) {
	if v = reflect.Indirect(v); !v.IsValid() {
		return "", false
	}
	unset := v.CanInt() && v.Int() < 0 || !v.CanInt() && v.IsZero()
	switch name {
	case "ErrorCode", "ConfigErrorCode":
		if v.Int() == 0 {
			return "NONE", true
		}
		return kerr.TypedErrorForCode(int16(v.Int())).Message, true
	case "RecordBatches":
		return n.batches(v.Bytes()), true
	case "Assignment", "TargetAssignment":
		// Which partitions a member gets is the assignor's choice. How many is not.
		count := 0
		for _, topic := range v.Field(0).Seq2() {
			count += topic.FieldByName("Partitions").Len()
		}
		return fmt.Sprint(count, " partitions"), true
	case "ProducerID", "TopicID", "MemberID":
		return n.alias(name, v.Interface()), !unset
	case "LeaderID":
		if v.Kind() == reflect.String {
			return n.alias("MemberID", v.Interface()), !unset
		}
		return "set", !unset
	case "LeaderEpoch":
		return "set", !unset && key != kmsg.OffsetFetch
	case "CoordinatorEpoch", "FinalizedFeaturesEpoch":
		return "set", !unset
	case "SessionID":
		return "set", v.Int() != 0
	case "Leader", "NodeID", "ControllerID", "ClusterID", "Host", "Port", "Dir", "TotalBytes", "UsableBytes", "Replicas", "ISR":
		return "set", !unset
	case "Timestamp", "LogAppendTime", "LastTimestamp", "StartTimestamp":
		return n.time(v.Int()), true
	}
	if key == kmsg.DescribeQuorum && (name == "HighWatermark" || name == "CurrentVoters") {
		return "set", !unset
	}
	return "", false
}

// alias numbers the ids of one kind in the order that they were first seen.
func (n *normaliser) alias(kind string, id any) string {
	key := fmt.Sprint(kind, id)
	if id == int64(-1) || id == "" || id == [16]byte{} {
		return fmt.Sprint(id)
	}
	if n.aliases[key] == "" {
		count := 1
		for other := range n.aliases {
			if strings.HasPrefix(other, kind) {
				count++
			}
		}
		n.aliases[key] = fmt.Sprint(strings.ToLower(strings.TrimSuffix(kind, "ID")), count)
	}
	return n.aliases[key]
}

// time hides a reading of the server's clock. Scripts use earlier times, or later.
func (n *normaliser) time(millis int64) string {
	if millis >= n.since.UnixMilli() && millis <= time.Now().UnixMilli() {
		return "now"
	}
	return fmt.Sprint(millis)
}

// aborted shows the aborted transactions that bear on the batches sent. Kafka also
// lists some that begin after them, which clients never reach.
func (n *normaliser) aborted(p *kmsg.FetchResponseTopicPartition) string {
	last := int64(-1)
	for raw := range wholeBatches(p.RecordBatches) {
		last = int64(binary.BigEndian.Uint64(raw))
	}
	var list []string
	for _, txn := range p.AbortedTransactions {
		if txn.FirstOffset <= last {
			list = append(list, fmt.Sprint(n.alias("ProducerID", txn.ProducerID), " from ", txn.FirstOffset))
		}
	}
	slices.Sort(list)
	return fmt.Sprint(list)
}

// wholeBatches leaves out the start of one more, which Kafka may send and clients drop.
func wholeBatches(b []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(b) >= 12 && len(b) >= 12+int(binary.BigEndian.Uint32(b[8:])) {
			size := 12 + binary.BigEndian.Uint32(b[8:])
			if !yield(b[:size]) {
				return
			}
			b = b[size:]
		}
	}
}

func (n *normaliser) batches(b []byte) string {
	var text strings.Builder
	for raw := range wholeBatches(b) {
		var batch kmsg.RecordBatch
		if err := batch.ReadFrom(raw); err != nil || uint32(batch.CRC) != crc32.Checksum(raw[21:], castagnoli) {
			return "a damaged batch"
		}
		fmt.Fprintf(&text, "{%d+%d attributes %#x %s/%d/%d max %s:", batch.FirstOffset, batch.LastOffsetDelta, batch.Attributes,
			n.alias("ProducerID", batch.ProducerID), batch.ProducerEpoch, batch.FirstSequence, n.time(batch.MaxTimestamp))
		fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{KeepControlRecords: true},
			&kmsg.FetchResponseTopicPartition{RecordBatches: raw}, kgo.DefaultDecompressor(), nil)
		for _, r := range fetched.Records {
			if r.Attrs.IsControl() {
				r.Value = r.Value[:2] // less the coordinator's epoch
			}
			fmt.Fprintf(&text, " %d %q=%.12q at %s", r.Offset, r.Key, r.Value, n.time(r.Timestamp.UnixMilli()))
		}
		text.WriteString("}")
	}
	return cmp.Or(text.String(), "none")
}

// codesIn returns every error code in a response.
func codesIn(v reflect.Value) (codes []int16) {
	switch v = reflect.Indirect(v); {
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.Name == "ErrorCode" {
				codes = append(codes, int16(value.Int()))
			} else if field.Name != "UnknownTags" {
				codes = append(codes, codesIn(value)...)
			}
		}
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		for _, element := range v.Seq2() {
			codes = append(codes, codesIn(element)...)
		}
	}
	return codes
}

// show writes out a request's fields, less those that are zero.
func show(req kmsg.Request) string { return showValue(reflect.ValueOf(req)) }

func showValue(v reflect.Value) string {
	var parts []string
	switch v = reflect.Indirect(v); {
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if !value.IsZero() && field.Name != "TopicID" && field.Name != "ReplicaState" && field.Name != "UnknownTags" {
				parts = append(parts, field.Name+":"+showValue(value))
			}
		}
		return "{" + strings.Join(parts, " ") + "}"
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		var batch kmsg.RecordBatch
		if batch.ReadFrom(v.Bytes()) == nil {
			return fmt.Sprintf("(%d records, attributes %#x, producer %d/%d/%d)", batch.NumRecords, batch.Attributes, batch.ProducerID, batch.ProducerEpoch, batch.FirstSequence)
		}
		return fmt.Sprintf("%.20q", v.Bytes())
	case v.Kind() == reflect.Slice:
		for _, element := range v.Seq2() {
			parts = append(parts, showValue(element))
		}
		return "[" + strings.Join(parts, " ") + "]"
	}
	return fmt.Sprintf("%.60s", fmt.Sprint(v.Interface()))
}
