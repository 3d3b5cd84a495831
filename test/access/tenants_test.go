package access_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/test/internal/proc"
)

func testPolicies(t *testing.T, r rig) {
	r.run("tenant create farm -c retention.ms=3600000 -c max.message.bytes=5000",
		"namespace create farm/barn -c retention.ms=7200000 -c durability=replicated -c replication.factor=2")
	boss := r.newUser("farm/boss", "farm/barn", "admin")
	boss.run("topic create heir", "topic create rebel -c retention.ms=1000000 -c durability=sync", "queue create chores", "topic create cousin -N farm/default")
	boss.shows("topic describe heir", "retention.ms 7200000 policy", "max.message.bytes 5000 policy")
	boss.shows("topic describe heir -o json", `"replicas": 2, "durability": "replicated"`)
	boss.shows("topic describe rebel", "retention.ms 1000000 set", "durability sync set")
	boss.shows("topic describe cousin -N farm/default", "retention.ms 3600000 policy", "durability sync default")

	client, large := boss.kafka(kgo.ProducerBatchCompression(kgo.NoCompression())), strings.Repeat("x", 6000)
	if err := boss.produce(client, "heir", large); !errors.Is(err, kerr.MessageTooLarge) {
		t.Fatalf("got %v for a message above the tenant's limit", err)
	}
	boss.refuses("namespace alter farm/barn -c retention.bytes=100000", "add --yes")
	boss.run("namespace alter farm/barn -c max.message.bytes=9000 --dry-run")
	boss.shows("topic describe heir", "max.message.bytes 5000 policy", "retention.bytes -1 default")
	boss.shows("namespace alter farm/barn -c max.message.bytes=9000 -c retention.bytes=100000 --unset retention.ms --yes", "retention.ms 7200000 -")
	r.check(boss.produce(client, "heir", large))
	boss.shows("topic describe heir", "retention.ms 3600000 policy", "retention.bytes 100000 policy")
	boss.shows("topic describe queue.chores", "retention.ms -1 set", "retention.bytes -1 default", "max.message.bytes 9000 policy")

	boss.run("topic alter rebel --unset retention.ms --yes", "topic alter heir -c retention.ms=3600000")
	r.run("tenant alter farm -c retention.ms=1800000 --yes")
	boss.shows("topic describe rebel", "retention.ms 1800000 policy")
	boss.shows("topic describe heir", "retention.ms 3600000 set")
	r.run("tenant alter farm --unset retention.ms --yes")
	boss.shows("topic describe rebel", "retention.ms 604800000 default")
}

func testTenantAdministrators(_ *testing.T, r rig) {
	r.run("tenant create mill", "tenant create forge")
	boss := r.newUser("mill/boss", "", "admin")
	boss.run("namespace create mill/east", "namespace create mill/west", "topic create flour -N mill/west")
	boss.shows("namespace list", "mill/default 0 active - mill/east 0 active - mill/west 1 active -")
	boss.hides("tenant list", "forge")
	for _, line := range []string{"tenant create other", "tenant alter mill -c dedup.window.ms=1", "tenant delete mill --yes", "namespace create forge/x", "status"} {
		boss.refuses(line, "permission denied")
	}

	// A namespace can have its own too, who gives rights there and nowhere else.
	foreman := boss.newUser("mill/foreman", "mill/east", "admin@mill/east")
	hand := boss.newUser("mill/hand", "mill/east")
	foreman.run("topic create grain", "acl create hand describe grain")
	hand.shows("topic list", "grain")
	foreman.hides("namespace list", "mill/west")
	for _, line := range []string{"acl create hand read * --scope mill", "acl create hand read * -N mill/west", "topic describe flour -N mill/west", "user list", "namespace delete mill/east --force --yes"} {
		foreman.refuses(line, "permission denied")
	}
	boss.refuses("acl create forge/spy read *", "only within the tenant forge")

	// What the cluster's administrators rule about their own users is not the tenant's to undo.
	id := parse[api.ACL](r.run("acl create contractor read * --deny --scope mill -o json")).ID
	boss.hides("acl list", "contractor")
	boss.refuses("acl delete --yes "+id, "there is no ACL")

	boss.refuses("namespace delete mill/west --yes", "has 1 topic")
	boss.refuses("namespace delete mill/east --force --yes", "is the home of the user mill/")
	boss.refuses("namespace delete mill/default --yes", "only be deleted with its tenant")
	boss.run("user alter hand --add-role reader@mill/west", "acl create hand write * -N mill/west", "quota create namespace mill/west --topics 5",
		"namespace delete mill/west --force --dry-run")
	boss.refuses("namespace delete mill/west --force", "add --yes")
	boss.shows("topic list -N mill/west", "flour")
	boss.run("namespace delete mill/west --force --yes", "namespace create mill/west")
	for _, line := range []string{"user list", "acl list", "quota list"} {
		boss.hides(line, "mill/west")
	}
	boss.hides("topic list -N mill/west", "flour")
}

func testBadInput(_ *testing.T, r rig) {
	r.run("tenant create shop", "role create shop/clerk")
	for line, cause := range map[string]string{
		"tenant create shop":                                "there is already a tenant shop",
		"tenant create public":                              "there is already a tenant public",
		"tenant create system":                              "reserved",
		"tenant create a/b":                                 "contains '/'",
		"tenant create x -c cleanup.policy=compact":         "a policy has",
		"tenant create x -c retention.ms=soon":              "retention.ms must be a whole number",
		"tenant create x -c replication.factor=0":           "replication.factor must be",
		"tenant describe missing":                           "there is no tenant",
		"tenant delete public --force --yes":                "always exists",
		"tenant delete shop/default --yes":                  "contains '/'",
		"namespace create prod":                             "TENANT/NAME",
		"namespace create missing/prod":                     "there is no tenant",
		"namespace create shop/a/b":                         "a namespace is two names",
		"namespace delete system/audit --force --yes":       "no such namespace",
		"namespace alter system/audit -c dedup.window.ms=1": "no such namespace",
		"role create shop/admin":                            "built in",
		"role create shop/clerk":                            "there is already a role",
		"role create shop/x --allow alter_cluster":          "cannot be given within shop",
		"role create shop/x --allow read":                   "a grant is",
		"role create missing/x":                             "there is no tenant",
		"acl create ann eat orders":                         "the action is",
		"acl create ann read":                               "needs a name",
		"acl create ann read orders --host example":         "the host is",
		"acl create ann read orders --scope shop/missing":   "no such namespace",
		"acl create role:shop/missing read x --scope shop":  "there is no role",
		"acl explain shop/missing read orders":              "there is no user",
	} {
		r.refuses(line, cause)
	}
}

// The groups and transactions are spread over the nodes, and each step asks another.
func TestASuccessorInheritsNothingFromADeletedTenant(t *testing.T) {
	t.Parallel()
	file := passwordFile(t)
	nodes := proc.Start(proc.NewCluster(t, 3, "--auth", "--admin-password-file", file)...)
	first, second, third := newRig(t, nodes[0], file), newRig(t, nodes[1], file), newRig(t, nodes[2], file)
	const here = " /v1/namespaces/acme/prod"
	first.run("tenant create acme -c retention.ms=3600000", "tenant create acme2", "topic create kept -N acme2/default", "namespace create acme/prod",
		"role create acme/old-role", "quota create tenant acme --topics 50", "quota create user acme/* --connections 50", "quota create namespace acme/prod --topics 9")
	old := first.newUser("acme/old-user", "acme/prod", "admin")
	first.newUser("consultant", "", "reader@acme/prod", "viewer@acme2")
	old.run("topic create orders", "queue create old-queue")
	old.want(http.StatusCreated, "POST"+here+"/patterns", api.Pattern{Name: "old-pattern", Expression: ".*"})
	admin := kadm.NewClient(old.kafka())
	acls := kadm.NewACLs().Allow("User:*").Operations(kadm.OpRead).ResourcePatternType(kadm.ACLPatternLiteral)
	var names []string
	for i := range 300 { // more than one transaction holds
		names = append(names, fmt.Sprint("old-", i))
	}
	must(admin.CreateACLs(old.ctx, acls.Topics(names...)))
	for _, name := range names[:3] {
		old.commit(name, "orders")
		old.begin(name, "orders")
	}
	old.check(errors.Join(failures(must(old.wire(old.Kafka).ask(&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: "old-settings",
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "consumer.session.timeout.ms", Value: new("50000")}},
	}}})))...))
	if configured := old.groupSettings("old-settings"); len(configured) != 1 {
		t.Fatalf("the group has the settings: %v", configured)
	}

	second.refuses("tenant delete acme --yes", "has 2 topics")
	want := api.Contents{Namespaces: 2, Topics: 2, Users: 1, Roles: 1, ACLs: 300, Quotas: 3}
	if got := parse[api.Contents](second.run("tenant delete acme --force --dry-run -o json")); got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}

	old.joinEveryWay(nodes, "orders")
	old.shows("sub list", "old-classic", "old-consumer")
	third.run("tenant delete acme --force --yes")

	first.run("tenant create acme", "namespace create acme/prod")
	heir := first.newUser("acme/heir", "acme/prod", "admin")
	old.want(http.StatusUnauthorized, "GET /v1/server", nil)
	heir.run("topic create orders")
	heir.shows("topic describe orders", "retention.ms 604800000 default")
	for _, line := range []string{"topic list", "queue list", "sub list", "txn list --all", "user list", "role list", "acl list"} {
		heir.hides(line, "old-")
	}
	heir.hides("quota list", "acme")
	if groups := must(kadm.NewClient(heir.kafka()).ListGroups(heir.ctx)); len(groups) > 0 {
		t.Fatalf("these groups are left: %v", groups)
	}
	if patterns := heir.want(http.StatusOK, "GET"+here+"/patterns", nil); strings.Contains(patterns, "old-") {
		t.Fatal(patterns)
	}
	if configured := heir.groupSettings("old-settings"); len(configured) > 0 {
		t.Fatalf("the group kept the settings: %v", configured)
	}
	first.shows("user describe consultant", "public/default viewer@acme2 yes")
	first.shows("topic list -N acme2/default", "kept")
}

// groupSettings returns the names of those that are set.
func (r rig) groupSettings(group string) (names []string) {
	resp := must(r.wire(r.Kafka).ask(&kmsg.DescribeConfigsRequest{Version: 1, Resources: []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group,
	}}}))
	r.check(errors.Join(failures(resp)...))
	for _, config := range resp.(*kmsg.DescribeConfigsResponse).Resources[0].Configs {
		if config.Source != kmsg.ConfigSourceDefaultConfig {
			names = append(names, config.Name)
		}
	}
	return names
}

// joinEveryWay gives a live member to a group on each protocol.
func (r rig) joinEveryWay(nodes []*proc.Node, topic string) {
	const member = "AAAAAAAAAAAAAAAAAAAAAQ"
	var wires []wire
	for _, node := range nodes {
		wires = append(wires, r.wire(node.Kafka))
	}
	for _, req := range []kmsg.Request{
		&kmsg.JoinGroupRequest{
			Version: 3, Group: "old-classic", SessionTimeoutMillis: 300_000, RebalanceTimeoutMillis: 100,
			ProtocolType: "custom", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "any"}},
		},
		&kmsg.ConsumerGroupHeartbeatRequest{
			Version: 1, Group: "old-consumer", MemberID: member, RebalanceTimeoutMillis: 60_000,
			SubscribedTopicNames: []string{topic}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
		},
		&kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: "old-share", MemberID: member, SubscribedTopicNames: []string{topic}},
	} {
		proc.Eventually(r.t, func() (err error) {
			for _, w := range wires { // one is the coordinator
				if err = errors.Join(failures(must(w.ask(req)))...); err == nil {
					break
				}
			}
			return err
		})
	}
}
