package group

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-io/millrace/internal/partition"
)

// everyKindOfRow leaves one or more of each in the table.
func (r *rig) everyKindOfRow() {
	r.configure(map[string]string{sessionTimeout.Name: "10000"})
	r.consumer("m").join().ack()
	r.commit(Identity{MemberID: "m"}, 2, p0, 7).want(nil)
	r.endTxn(marker(1, true)).want(nil)
	r.commitInTxn(txn(2), p1, 8).want(nil)
}

func TestStoredFormatDoesNotChange(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		equal(t, "partition", billing.Partition().String(), "1/50")
		r.everyKindOfRow()
		classic := &classicGroup{state: Stable, generation: 3, protocolType: "c", protocol: "r", leader: "m"}
		classic.add(&member{
			id: "m", instanceID: "i", clientID: "a", host: "h", sessionTimeout: session, rebalanceTimeout: rebalance,
			assignment: []byte{0xaa}, protocols: []Protocol{{"r", []byte{0xbb}}},
		})
		row := classic.changedRows(Key{"a/b", "g"}, 1)[0]
		lines := []string{fmt.Sprintf("%x %x", row.Key, row.Value)}
		r.table.set(func() {
			rows := r.table.rows[billing.Partition()]
			for _, key := range slices.Sorted(maps.Keys(rows)) {
				lines = append(lines, fmt.Sprintf("%x %x", strings.TrimPrefix(key, "\x0epublic/default\x07billing"), rows[key]))
			}
		})
		equal(t, "rows", "\n"+strings.Join(lines, "\n"), `
03612f6201676d 01000000000000000163020000000301630172016d01016d016901610168904ee0d40301aa01017201bb
0000700000000000000007 0100010000000000000001000000dc6acfac00
6d 01000000dc6acfac006e0000000200000002198251fd54fce52e
6f000000000000006400000000 0100000000000000070000000000000000dc6acfac000001
73 01011b636f6e73756d65722e73657373696f6e2e74696d656f75742e6d73053130303030
740000000000000064000000010000000000000007 010001000000000000000200000000000000080000000000000000dc6acfac000002
7500000001 01016d00000000000001066f7264657273e0d4030000
7600000001 01000000020000000002640000010264000001000202`)
	})
}

// FuzzParsers checks that no bytes, stored or sent by a consumer, cause a panic.
func FuzzParsers(f *testing.F) {
	f.Add(offsetKey(billing, offsetRow, p0), appendCommit([]byte{rowVersion}, commit{}))
	f.Add(rowKey(billing, membershipRow), newClassicGroup().changedRows(billing, 0)[0].Value)
	f.Add(rowName{profileRow, 2}.key(billing), (&profile{topics: []string{"orders"}}).encode())
	f.Add(rowName{holdingRow, 1}.key(billing), newConsumerGroup(nil, timing{}).encodeHolding(&consumer{assigned: []partition.ID{p0}}))
	f.Add([]byte{0xff}, owning(map[string][]int32{"orders": {1}}))
	f.Add([]byte{}, append(subscription("orders"), 0x7f, 0xff, 0xff, 0xff))
	f.Fuzz(func(t *testing.T, key, value []byte) {
		c := &Coordinator{}
		c.metrics = newMetrics(nil, &c.usedBytes)
		h, g := c.newHome(nil), newConsumerGroup(nil, timing{})
		g.enrol(nil, profile{id: "m"})
		h.ensure(billing).membership = g
		if err := h.Load(key, value); err != nil {
			want(t, err, errUnreadableRow)
		}
		topics, _ := subscribedTopics(value)
		owned, _ := ownedPartitions(value)
		assigned, _ := plainAssignment(value)
		if n := max(len(topics), len(owned), len(assigned)); n > len(value) {
			t.Fatalf("%d topics came out of %d bytes", n, len(value))
		}
	})
}
