package deploy_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/protocol/kafka"
	"github.com/millrace-io/millrace/test/internal/proc"
)

// awaitSums waits until each series has its value, when added up over the nodes.
func awaitSums(t *testing.T, nodes []*proc.Node, want map[string]float64) {
	t.Helper()
	proc.Eventually(t, func() error {
		got := map[string]float64{}
		for _, n := range nodes {
			all := scrape(t, n, "")
			for series := range want {
				got[series] += all[series]
			}
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("got %v, want %v", got, want)
		}
		return nil
	})
}

func lagOf(kind, topic, name string) string {
	return fmt.Sprintf(`millrace_subscription_lag_messages{subscription=%q,topic="public/default/%s",type=%q}`, name, topic, kind)
}

func totalOf(kind string) string { return fmt.Sprintf(`millrace_lag_messages{type=%q}`, kind) }

func TestClusterCountsEachLagOnceAndOutlivesANode(t *testing.T) {
	t.Parallel()
	nodes := proc.Start(proc.NewCluster(t, 3)...)
	client := must(api.NewClient(nodes[0].HTTP, "public/default"))(t)
	fallBehind(t, client, "orders", "billing", 7)
	fillQueue(t, client, "jobs", api.Terms{}, 5)
	fillQueue(t, client, "mail", api.Terms{DeadLetter: "bounced"}, 2)
	const odd = "a\"} 1\nup \\ é"
	admin := kadm.NewClient(must(kgo.NewClient(kgo.SeedBrokers(nodes[0].Kafka)))(t))
	defer admin.Close()
	var offsets kadm.Offsets
	offsets.AddOffset("orders", 0, 5, -1)
	equal(t, admin.CommitAllOffsets(t.Context(), odd, offsets), nil)

	want := map[string]float64{
		lagOf("kafka-group", "orders", "billing"):              7,
		lagOf("kafka-group", "orders", odd):                    2,
		lagOf("queue", "queue.jobs", "queue"):                  4,
		lagOf("dead-letters", "dlq.queue.jobs.queue", "queue"): 1,
		lagOf("dead-letters", "bounced", "queue"):              1,
		totalOf("kafka-group"):                                 9,
		totalOf("queue"):                                       5,
		totalOf("dead-letters"):                                2,
		"millrace_lag_unmeasured":                              0,
	}
	awaitSums(t, nodes, want)

	nodes[2].Kill()
	want["millrace_nodes_down"] = 2 // one, as each of two nodes sees it
	awaitSums(t, nodes[:2], want)

	must(client.Seek(t.Context(), "billing", api.Seek{To: api.ToEnd}, false))(t)
	awaitSums(t, nodes[:2], map[string]float64{lagOf("kafka-group", "orders", "billing"): 0, totalOf("kafka-group"): 2})
}

// The limits that docs/monitoring.md states.
const maxSeries, maxLaggards, maxQuotas = 2500, 50, 100

// addTenant makes one with a quota, a group that lags, a queue and a mistake, all of its own name.
func addTenant(t *testing.T, n *proc.Node, name string, lag int) {
	client := must(api.NewClient(n.HTTP, name+"/default"))(t)
	must(client.CreateTenant(t.Context(), api.Tenant{Name: name}))(t)
	must(client.ChangeQuota(t.Context(), "tenant", name, api.QuotaChange{Set: map[string]int64{"topics": 10}}))(t)
	fallBehind(t, client, name, name, lag)
	must(client.CreateQueue(t.Context(), api.NewQueue{NewTopic: api.NewTopic{Name: name}}))(t)
	publish(t, client, api.Source{Queue: name}, 1)
	get(t, "http://"+n.HTTP+"/v1/"+name, "")
}

func TestSeriesDoNotGrowWithTenantsTopicsAndGroups(t *testing.T) {
	t.Parallel()
	const tenants = 120
	n := proc.NewNode(t).Start()
	var creating sync.WaitGroup
	for part := range slices.Chunk(rand.Perm(tenants), 10) {
		creating.Go(func() {
			t.Run("Create", func(t *testing.T) {
				for _, i := range part {
					addTenant(t, n, fmt.Sprint("customer", i), 1+i)
				}
			})
		})
	}
	if creating.Wait(); t.Failed() {
		return
	}
	awaitSums(t, []*proc.Node{n}, map[string]float64{
		totalOf("kafka-group"): tenants * (tenants + 1) / 2, totalOf("queue"): tenants,
		`millrace_subscription_lag_messages{subscription="customer119",topic="customer119/default/customer119",type="kafka-group"}`: tenants,
		`millrace_http_errors_total{error="unknown_route",status="404"}`:                                                            tenants,
		`millrace_http_request_seconds_count{kind="messages"}`:                                                                      2 * tenants,
	})

	all, naming := scrape(t, n, ""), map[string]int{}
	for series := range all {
		if metric, labels, _ := strings.Cut(series, "{"); strings.Contains(labels, "customer") {
			_, kind, _ := strings.Cut(labels, "type=")
			naming[metric+kind]++
		}
	}
	equal(t, naming["millrace_quota_use_ratio"], maxQuotas)
	delete(naming, "millrace_quota_use_ratio")
	equal(t, len(naming), 4) // messages and seconds, of groups and of queues
	// Room for what this test has not caused: a histogram for each Kafka request, and every label of errors.
	unseen := 19*len(kafka.Served()) + 400
	if slices.Max(slices.Collect(maps.Values(naming))) > maxLaggards || len(all)+unseen > maxSeries {
		t.Errorf("there are %d series, and these name users' things: %v", len(all), naming)
	}
	t.Logf("%d series, and room for %d", len(all), unseen)
}

func TestMetricsAndProfilesNeedRights(t *testing.T) {
	t.Parallel()
	host := proc.Host()
	pprof := net.JoinHostPort(host, strconv.Itoa(proc.FreePorts(t, host, 1)))
	s := startServer(t, "--listen", "pprof="+pprof)
	for _, c := range []struct {
		who, token       string
		metrics, profile int
	}{
		{"nobody", "", http.StatusUnauthorized, http.StatusUnauthorized},
		{"reader", s.tokenOf(t, "reader"), http.StatusForbidden, http.StatusForbidden},
		{"viewer", s.tokenOf(t, "viewer"), http.StatusOK, http.StatusForbidden},
		{"operator", s.tokenOf(t, "operator"), http.StatusOK, http.StatusOK},
		{"admin", s.token, http.StatusOK, http.StatusOK},
	} {
		metrics, _ := get(t, "http://"+s.HTTP+"/metrics", c.token)
		profile, body := get(t, "http://"+pprof+"/debug/pprof/goroutine?debug=1", c.token)
		if metrics != c.metrics || profile != c.profile || strings.Contains(body, "goroutine profile") != (profile == http.StatusOK) {
			t.Errorf("%s got %d for metrics, and %d for a profile: %.100s", c.who, metrics, profile, body)
		}
	}
}
