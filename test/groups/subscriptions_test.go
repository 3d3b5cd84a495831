package groups_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/group"
	"github.com/millrace-io/millrace/test/internal/proc"
)

func wantRefusal(t *testing.T, err error, code api.Code) {
	t.Helper()
	if !api.HasCode(err, code) {
		t.Fatalf("got error %v, want %s", err, code)
	}
}

// wantLag checks a subscription that has committed 10, 7, 0 and 99 of 10 records each.
func (r *rig) wantLag() {
	r.t.Helper()
	asked := time.Now()
	detail := r.subscription()
	var lags []int64
	for _, p := range detail.Partitions {
		lags = append(lags, p.Lag)
		wantEqual(r.t, "error", p.Error, "")
		wantEqual(r.t, "end", p.End, 10)
		least, most := 0.0, 0.0
		if p.Lag > 0 {
			next := r.timeOf(int(p.Committed)*partitions + int(p.Partition))
			least, most = asked.Sub(next).Seconds()-0.01, time.Since(next).Seconds()+0.01
		}
		if p.LagSeconds < least || p.LagSeconds > most {
			r.t.Fatalf("partition %d is %v s behind, want %v to %v", p.Partition, p.LagSeconds, least, most)
		}
	}
	wantEqual(r.t, "lags", lags, []int64{0, 3, 10, 0})
	wantEqual(r.t, "total lag", detail.Lag, 13)
	wantEqual(r.t, "lag in seconds", detail.LagSeconds, detail.Partitions[2].LagSeconds)
}

func TestLagCountsMessagesAndTheAgeOfTheNext(t *testing.T) {
	t.Parallel()
	r := start(t)
	page, err := r.http.Subscriptions(patient(t), "", "")
	wantError(t, err, nil)
	wantEqual(t, "subscriptions of a new server", len(page.Subscriptions), 0)

	r.produce(0, 40)
	member := r.consumer()
	member.awaitOwning(partitions)
	detail := r.subscription()
	wantEqual(t, "assignment", detail.Members[0].Assignment, map[string][]int32{orders: {0, 1, 2, 3}})
	wantEqual(t, "reader", detail.Partitions[3].Member, detail.Members[0].ID)
	wantEqual(t, "lag before any commit", detail.Lag, 40)

	member.Close()
	r.commit(10, 7, 0, 99)
	r.wantLag()
}

func TestSeekMovesAnIdleGroupAndRefusesALiveOne(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.produce(0, 40)
	_, err := r.http.Seek(patient(t), billing, api.Seek{To: api.ToEnd}, false)
	wantRefusal(t, err, api.UnknownSubscription)

	before := []int64{-1, -1, -1, -1}
	for _, step := range []struct {
		seek  api.Seek
		after []int64
	}{
		{api.Seek{To: api.ToEnd, Topics: []string{orders}}, []int64{10, 10, 10, 10}},
		{api.Seek{To: api.ToStart}, []int64{0, 0, 0, 0}},
		{api.Seek{To: api.ToOffset, Offset: new(int64(99)), Partitions: []int32{1}}, []int64{0, 10, 0, 0}},
		{api.Seek{To: api.ToTime, Time: new(time.Now())}, []int64{10, 10, 10, 10}},
		{api.Seek{To: api.ToOffset, Offset: new(int64(3))}, []int64{3, 3, 3, 3}},
		{api.Seek{To: api.ToTime, Time: new(r.timeOf(22))}, []int64{6, 6, 5, 5}},
	} {
		for _, dryRun := range []bool{true, false} {
			wantEqual(t, "offsets before", r.committed(), before)
			result, err := r.http.Seek(patient(t), billing, step.seek, dryRun)
			wantError(t, err, nil)
			for _, move := range result.Moves {
				wantEqual(t, "move", [2]int64{move.Before, move.After}, [2]int64{before[move.Partition], step.after[move.Partition]})
			}
		}
		before = step.after
	}

	wantRange(t, r.consumer().read(18), 22, 40)
	for _, topics := range [][]string{nil, {orders}} {
		_, err = r.http.Seek(patient(t), billing, api.Seek{To: api.ToStart, Topics: topics}, false)
		wantRefusal(t, err, api.SubscriptionActive)
	}
	_, err = r.http.DeleteSubscription(patient(t), billing, false)
	wantRefusal(t, err, api.SubscriptionActive)
	wantEqual(t, "offsets", r.committed(), []int64{10, 10, 10, 10})
}

func TestAnyNodeServesSubscriptionsAndAGroupOutlivesItsCoordinator(t *testing.T) {
	t.Parallel()
	nodes := proc.Start(proc.NewCluster(t, 3)...)
	r := connect(t, nodes[0].HTTP, proc.Seeds(nodes...)...)
	r.produce(0, 40)
	for i, node := range nodes {
		r.http = httpClient(t, node.HTTP)
		wantCode(t, r.wire(r.seeds[i], 9).configure(intervalSetting, fmt.Sprint(50+i)), nil)
		wantEqual(t, "interval", r.wire(r.seeds[(i+1)%3], 9).setting(intervalSetting), fmt.Sprint(50+i))
		r.commit(10, 7, 0, 99)
		r.wantLag()
		page, err := r.http.Subscriptions(patient(t), "", "")
		wantError(t, err, nil)
		wantEqual(t, "subscriptions", len(page.Subscriptions), 1)
		_, err = r.http.Seek(patient(t), billing, api.Seek{To: api.ToTime, Time: new(r.timeOf(22))}, false)
		wantError(t, err, nil)
		wantEqual(t, "offsets", r.committed(), []int64{6, 6, 5, 5})
		_, err = r.http.DeleteSubscription(patient(t), billing, false)
		wantError(t, err, nil)
		_, err = r.http.Subscription(patient(t), billing)
		wantRefusal(t, err, api.UnknownSubscription)
	}

	reader := r.consumer()
	wantRange(t, reader.read(40), 0, 40)
	reader.Close()
	// A client library may rejoin for reasons of its own when a broker dies, so
	// the members that must keep their epochs are played request by request.
	coordinator := r.coordinator()
	member := life{wire: r.wire(coordinator, 9), version: 9, group: billing}
	member.join()
	modern, home := r.beater(coordinator, "modern"), group.Key{Namespace: namespace, Name: billing}.Partition()
	for n := 0; modern.Group == billing || (group.Key{Namespace: namespace, Name: modern.Group}).Partition() != home; n++ {
		modern.Group = fmt.Sprint("neighbour-", n)
	}
	modern.beat(nil)

	dead := slices.Index(r.seeds, coordinator)
	nodes[dead].Kill()
	r.seeds = slices.Delete(r.seeds, dead, dead+1)
	wantEqual(t, "offsets", r.committed(), []int64{10, 10, 10, 10})
	member.wire = r.wire(r.coordinator(), 9)
	member.beat()
	member.inspect()
	member.leave()

	modern.wire = member.wire
	epoch := modern.MemberEpoch
	answer := modern.beat(nil)
	wantEqual(t, "epoch and interval", []int32{answer.MemberEpoch, answer.HeartbeatIntervalMillis}, []int32{epoch, 5000})
	wantEqual(t, "partitions", len(modern.Topics[0].Partitions), partitions)
	wantEqual(t, "interval", member.setting(intervalSetting), "52")
	r.produce(40, 80)
	wantRange(t, r.consumer(kgo.ServerSideBalancer()).read(40), 40, 80)
}

// coordinator returns the address of the node that coordinates billing.
func (r *rig) coordinator() (addr string) {
	proc.Eventually(r.t, func() error {
		admin := kadm.NewClient(r.client())
		defer admin.Close()
		found := admin.FindGroupCoordinators(patient(r.t), billing)[billing]
		addr = fmt.Sprint(found.Host, ":", found.Port)
		return found.Err
	})
	return addr
}
