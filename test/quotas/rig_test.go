// Package quotas_test holds tenants to their quotas on a real cluster with logins.
package quotas_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/secret"
	"github.com/millrace-io/millrace/test/internal/proc"
)

func TestMain(m *testing.M) { proc.Main(m) }

func TestQuotas(t *testing.T) {
	// Most of their time is spent waiting, so they all run at once, however few the cores.
	runAll := func(c *cluster, byTenant map[string]func(*rig)) (wait func()) {
		var running sync.WaitGroup
		for tenant, test := range byTenant {
			running.Go(func() { t.Run(tenant, func(t *testing.T) { test(c.newTenant(t, tenant)) }) })
		}
		return running.Wait
	}
	one, three := startCluster(t, 1), startCluster(t, 3)
	defer runAll(one, map[string]func(*rig){
		"producer":    producerIsThrottled,
		"consumer":    consumerIsThrottled,
		"old-client":  oldClientIsMuted,
		"share-fetch": shareFetchCounts,
		"receive":     receiveCounts,
		"stream":      streamHoldsCredit,
		"webhook":     webhookCounts,
		"retry-after": httpSaysWhenToRetry,
	})()
	runAll(three, map[string]func(*rig){
		"many-brokers": brokersShareARate,
		"storage":      fullStorageCanBeEmptied,
		"topics":       topicsAreExactAcrossNodes,
		"connections":  connectionsAreLimited,
		"kafka-admin":  kafkaAdminSetsQuotas,
		"rights":       tenantCannotRaiseItsOwn,
		"deleted":      quotasGoWithTheirTenant,
	})()
	t.Run("failover", func(t *testing.T) { storageSurvivesAFailover(three.newTenant(t, "failover"), three.nodes[2]) })
}

// A cluster's users all have the same password.
type cluster struct {
	nodes                  []*proc.Node
	password, passwordFile string
}

func startCluster(t *testing.T, size int) *cluster {
	c := &cluster{password: rand.Text(), passwordFile: filepath.Join(t.TempDir(), "password")}
	if err := os.WriteFile(c.passwordFile, []byte(c.password), 0o600); err != nil {
		t.Fatal(err)
	}
	c.nodes = proc.Start(proc.NewCluster(t, size, "--auth", "--admin-password-file", c.passwordFile, "--webhook-allow", "127.0.0.1")...)
	return c
}

// rig is one test's own tenant, with a namespace and a user who administers it.
type rig struct {
	*testing.T
	*cluster
	ctx                                context.Context
	tenant, namespace, user, everyUser string
	// at has the user's client of each node, and client is the first of them.
	at     []*api.Client
	client *api.Client
	// operators has the same for the cluster's administrator.
	operators []*api.Client
}

func (c *cluster) newTenant(t *testing.T, name string) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), 3*proc.Patience)
	t.Cleanup(cancel)
	r := &rig{T: t, cluster: c, ctx: ctx, tenant: name, namespace: name + "/prod", user: name + "/app", everyUser: name + "/*"}
	r.at, r.operators = r.clients(r.user), r.clients("admin")
	r.client = r.at[0]
	_, err := r.operators[0].CreateTenant(ctx, api.Tenant{Name: name})
	r.check(err)
	_, err = r.operators[0].CreateNamespace(ctx, api.Namespace{Name: r.namespace})
	r.check(err)
	_, err = r.operators[0].CreateUser(ctx, api.NewUser{Name: r.user, Namespace: r.namespace, Roles: []string{"admin"}, Password: &c.password})
	r.check(err)
	r.quotaEverywhere("tenant", name)
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) clients(user string) (clients []*api.Client) {
	for _, n := range r.nodes {
		client, err := api.NewClientAs(n.HTTP, r.namespace, api.Login{User: user, Password: secret.New(r.password)})
		r.check(err)
		clients = append(clients, client)
	}
	return clients
}

func (r *rig) kafka(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(proc.Seeds(r.nodes...)...), kgo.SASL(plain.Auth{User: r.user, Pass: r.password}.AsMechanism()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0), kgo.MetadataMinAge(metadataAge), kgo.DisableClientMetrics(),
	}, options...)...)
	r.check(err)
	r.Cleanup(client.Close)
	return client
}

func (r *rig) createTopic(name string, partitions int32) {
	r.Helper()
	_, err := r.client.CreateTopic(r.ctx, api.NewTopic{Name: name, Partitions: &partitions})
	r.check(err)
}

// limit returns once every node has the new limit.
func (r *rig) limit(scope, name, resource string, limit int64) {
	r.Helper()
	_, err := r.operators[0].ChangeQuota(r.ctx, scope, name, api.QuotaChange{Set: map[string]int64{resource: limit}})
	r.check(err)
	r.quotaEverywhere(scope, name)
}

// quotaEverywhere asks each node for a quota, which brings its records up to date.
func (r *rig) quotaEverywhere(scope, name string) {
	r.Helper()
	for _, operator := range r.operators {
		_, err := operator.Quota(r.ctx, scope, name)
		r.check(err)
	}
}

// used returns the first node's count, or -1 while it cannot give one.
func (r *rig) used(scope, name, resource string) int64 {
	quota, _ := r.operators[0].Quota(r.ctx, scope, name)
	for _, use := range quota.Resources {
		if use.Resource == resource {
			return use.Used
		}
	}
	return -1
}

// run gives the output of a command by the cluster's administrator, with single spaces.
func (r *rig) run(args string) (string, error) {
	out, err := proc.Run(r, "", append(strings.Fields(args), "--server", r.nodes[0].HTTP, "--user", "admin", "--password-file", r.passwordFile)...)
	return strings.Join(strings.Fields(out), " "), err
}

func (r *rig) says(args string, texts ...string) {
	r.Helper()
	out, err := r.run(args)
	r.check(err)
	for _, text := range texts {
		if !strings.Contains(out, text) {
			r.Fatalf("millrace %s does not say %q: %s", args, text, out)
		}
	}
}

func (r *rig) awaitAudit(text string) {
	r.Helper()
	proc.Eventually(r, func() error {
		out, err := r.run("consume events -N system/audit --from start --until end")
		if err == nil && !strings.Contains(out, text) {
			err = fmt.Errorf("the audit topic lacks %s: %s", text, out)
		}
		return err
	})
}

// curl makes one request as the user, and never repeats it.
func (r *rig) curl(method, path, body string) (status int, _ http.Header, answer string) {
	r.Helper()
	request, err := http.NewRequestWithContext(r.ctx, method, "http://"+r.nodes[0].HTTP+path, strings.NewReader(body))
	r.check(err)
	request.SetBasicAuth(r.user, r.password)
	response, err := http.DefaultClient.Do(request)
	r.check(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	r.check(err)
	return response.StatusCode, response.Header, string(text)
}
