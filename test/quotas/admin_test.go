package quotas_test

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace-io/millrace/internal/api"
)

func (r *rig) alter(admin *kadm.Client, kind string, name *string, op kadm.AlterClientQuotaOp) error {
	results, err := admin.AlterClientQuotas(r.ctx, []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: kind, Name: name}}, Ops: []kadm.AlterClientQuotaOp{op},
	}})
	r.check(err)
	return results[0].Err
}

func (r *rig) described(admin *kadm.Client, kind, want string) {
	r.Helper()
	quotas, err := admin.DescribeClientQuotas(r.ctx, false, []kadm.DescribeClientQuotaComponent{{Type: kind, MatchType: 2}})
	r.check(err)
	var got []string
	for _, q := range quotas {
		for _, v := range q.Values {
			got = append(got, fmt.Sprintf("%v {%s=%v}", q.Entity, v.Key, v.Value))
		}
	}
	if strings.Join(got, "; ") != want {
		r.Fatalf("the quotas are %q, want %q", strings.Join(got, "; "), want)
	}
}

func kafkaAdminSetsQuotas(r *rig) {
	admin := kadm.NewClient(r.kafka())
	rate := kadm.AlterClientQuotaOp{Key: "producer_byte_rate", Value: 1024}
	r.check(r.alter(admin, "user", new("bob"), rate))
	r.check(r.alter(admin, "user", nil, kadm.AlterClientQuotaOp{Key: "connections", Value: 50}))
	r.check(r.alter(admin, "namespace", &r.namespace, kadm.AlterClientQuotaOp{Key: "topics", Value: 7}))
	r.described(admin, "user", "{user=<default>} {connections=50}; {user=bob} {producer_byte_rate=1024}")
	r.described(admin, "namespace", "{namespace="+r.namespace+"} {topics=7}")
	r.says("quota describe user "+r.tenant+"/bob", "bytes-in 1.0 KiB/s", "connections 50")

	for why, err := range map[string]error{
		"a client id":       r.alter(admin, "client-id", new("app"), rate),
		"a default tenant":  r.alter(admin, "tenant", nil, rate),
		"an unknown key":    r.alter(admin, "user", new("bob"), kadm.AlterClientQuotaOp{Key: "request_percentage", Value: 50}),
		"a fraction":        r.alter(admin, "user", new("bob"), kadm.AlterClientQuotaOp{Key: rate.Key, Value: 0.5}),
		"a rate of nothing": r.alter(admin, "user", new("bob"), kadm.AlterClientQuotaOp{Key: rate.Key}),
		"a user's topics":   r.alter(admin, "user", new("bob"), kadm.AlterClientQuotaOp{Key: "topics", Value: 1}),
	} {
		if !errors.Is(err, kerr.InvalidRequest) {
			r.Errorf("%s got %v", why, err)
		}
	}
	r.check(r.alter(admin, "user", new("bob"), kadm.AlterClientQuotaOp{Key: rate.Key, Remove: true}))
	r.described(admin, "user", "{user=<default>} {connections=50}")
}

func tenantCannotRaiseItsOwn(r *rig) {
	r.says("quota create tenant "+r.tenant+" --topics 1 --bytes-in 1.5MiB --storage 2GB", "bytes-in 1.5 MiB/s", "storage 1.9 GiB")
	r.says("quota list", r.tenant+" topics 1 0 0")
	r.says("quota create user outsider --connections 3")

	admin := kadm.NewClient(r.kafka())
	r.described(admin, "user", "")
	for _, entity := range [][2]string{{"tenant", r.tenant}, {"user", "public/bob"}, {"namespace", "public/default"}, {"namespace", "nobody/nothing"}} {
		if err := r.alter(admin, entity[0], &entity[1], kadm.AlterClientQuotaOp{Key: "connections", Value: 9}); !errors.Is(err, kerr.ClusterAuthorizationFailed) {
			r.Errorf("changing the quota of %v got %v", entity, err)
		}
	}
	_, raising := r.client.ChangeQuota(r.ctx, "tenant", r.tenant, api.QuotaChange{Unset: []string{"topics"}})
	_, deleting := r.client.DeleteQuota(r.ctx, "tenant", r.tenant)
	_, prying := r.client.Quota(r.ctx, "tenant", "public")
	_, pinning := r.client.SetPin(r.ctx, r.tenant, api.NewPin{Brokers: "gold"})
	for _, err := range []error{raising, deleting, prying, pinning} {
		if !api.HasCode(err, api.Denied) {
			r.Errorf("got %v, want a denial", err)
		}
	}
	if page, err := r.client.Quotas(r.ctx, "", ""); err != nil || len(page.Quotas) != 1 || page.Quotas[0].Name != r.tenant {
		r.Fatalf("the tenant sees %+v: %v", page, err)
	}

	// What it gives a namespace stays within its own.
	_, err := r.client.ChangeQuota(r.ctx, "namespace", r.namespace, api.QuotaChange{Set: map[string]int64{"topics": 100}})
	r.check(err)
	r.createTopic("first", 1)
	if _, err := r.client.CreateTopic(r.ctx, api.NewTopic{Name: "second"}); !api.HasCode(err, api.QuotaExceeded) {
		r.Fatalf("a second topic got %v", err)
	}
	r.says("quota delete tenant " + r.tenant + " --yes")
	r.createTopic("second", 1)
	r.awaitAudit(`"action":"delete quota","scope":"` + r.tenant + `"`)
}

func quotasGoWithTheirTenant(r *rig) {
	subjects := map[string]string{"tenant": r.tenant, "namespace": r.namespace, "user": r.everyUser}
	for scope, name := range subjects {
		r.limit(scope, name, "connections", 9)
	}
	r.says("user delete " + r.user + " --yes")
	r.says("namespace delete " + r.namespace + " --yes")
	r.says("tenant delete " + r.tenant + " --yes")
	for scope, name := range subjects {
		if page, err := r.operators[0].Quotas(r.ctx, scope+"/"+name, ""); err != nil || len(page.Quotas) > 0 {
			r.Errorf("left behind: %+v, %v", page.Quotas, err)
		}
	}
}
