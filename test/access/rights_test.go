package access_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/api"
)

func testKafkaACLs(t *testing.T, r rig) {
	r.run("tenant create bank", "namespace create bank/vault")
	boss, ann := r.newUser("bank/boss", "", "admin"), r.newUser("bank/ann", "")
	boss.run("topic create loans.home", "topic create loans.staff", "topic create cash", "topic create gold", "acl create ann read * -N bank/vault")
	admin, client := kadm.NewClient(boss.kafka()), ann.kafka()
	create := func(acls *kadm.ACLBuilder, pattern kadm.ACLPattern) {
		t.Helper()
		for _, result := range must(admin.CreateACLs(r.ctx, acls.ResourcePatternType(pattern))) {
			r.check(result.Err)
		}
	}
	writes := func(want map[string]error) {
		t.Helper()
		for topic, want := range want {
			if err := ann.produce(client, topic, "x"); !errors.Is(err, want) {
				t.Fatalf("writing to %s: got %v, want %v", topic, err, want)
			}
		}
	}
	filter := func(pattern kadm.ACLPattern, topics ...string) *kadm.ACLBuilder {
		return kadm.NewACLs().Topics(topics...).ResourcePatternType(pattern).Allow().AllowHosts().Deny().DenyHosts().Operations()
	}
	described := func(filter *kadm.ACLBuilder, want ...string) {
		t.Helper()
		var got []string
		for _, result := range must(admin.DescribeACLs(r.ctx, filter)) {
			r.check(result.Err)
			for _, a := range result.Described {
				got = append(got, fmt.Sprint(a.Permission, " ", a.Principal, " ", a.Pattern, " ", a.Name))
			}
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	}

	create(kadm.NewACLs().Allow("User:ann").Topics("loans.").Operations(kadm.OpWrite), kadm.ACLPatternPrefixed)
	create(kadm.NewACLs().Allow("User:bank/ann").Topics("cash", "cash").Operations(kadm.OpWrite), kadm.ACLPatternLiteral)
	create(kadm.NewACLs().Deny("User:*").Topics("loans.staff").Operations(kadm.OpWrite), kadm.ACLPatternLiteral)
	create(kadm.NewACLs().Allow("User:ann").AllowHosts("192.0.2.0/24").Topics("gold").Operations(kadm.OpWrite), kadm.ACLPatternLiteral)
	create(kadm.NewACLs().Allow("User:ann").Clusters().Operations(kadm.OpIdempotentWrite), kadm.ACLPatternLiteral)
	denied := kerr.TopicAuthorizationFailed
	writes(map[string]error{"loans.home": nil, "cash": nil, "loans.staff": denied, "gold": denied})

	const prefixed, staff = "ALLOW User:ann PREFIXED loans.", "DENY User:* LITERAL loans.staff"
	described(filter(kadm.ACLPatternAny), "ALLOW User:ann LITERAL cash", "ALLOW User:ann LITERAL gold", prefixed, staff)
	described(filter(kadm.ACLPatternMatch, "loans.staff"), prefixed, staff)
	described(filter(kadm.ACLPatternLiteral, "loans."))
	described(filter(kadm.ACLPatternAny).Clusters().Topics("none"), "ALLOW User:ann LITERAL kafka-cluster")
	boss.shows("acl list ann", "bank/default User:bank/ann * allow write topic loans.*")

	deleted := must(admin.DeleteACLs(r.ctx, filter(kadm.ACLPatternMatch, "loans.staff")))
	if len(deleted) != 1 || deleted[0].Err != nil || len(deleted[0].Deleted) != 2 {
		t.Fatalf("got %+v", deleted)
	}
	writes(map[string]error{"loans.home": denied, "cash": nil})
	must(admin.DeleteACLs(r.ctx, filter(kadm.ACLPatternAny).AnyResource()))
	described(filter(kadm.ACLPatternAny))
	boss.shows("acl list", "bank/vault User:bank/ann")

	// Version 0 knows only literal names, and one bad ACL does not spoil the others.
	good := kmsg.CreateACLsRequestCreation{
		ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: "cash", Principal: "User:ann", Host: "*",
		Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
	}
	creations := slices.Repeat([]kmsg.CreateACLsRequestCreation{good}, 6)
	creations[0].Principal, creations[1].ResourceType, creations[2].Operation = "ann", kmsg.ACLResourceTypeDelegationToken, kmsg.ACLOperationAny
	creations[3].PermissionType, creations[4].ResourceType = kmsg.ACLPermissionTypeAny, kmsg.ACLResourceTypeCluster
	got := failures(must(boss.wire(r.Kafka).ask(&kmsg.CreateACLsRequest{Creations: creations})))
	if !slices.Equal(got, slices.Repeat([]error{kerr.InvalidRequest}, 5)) {
		t.Fatalf("got %v", got)
	}
	described(filter(kadm.ACLPatternAny), "ALLOW User:ann LITERAL cash")
}

func testRoles(t *testing.T, r rig) {
	r.run("tenant create post", "topic create letters -N post/default", "topic create parcels -N post/default")
	boss := r.newUser("post/boss", "", "admin")
	boss.shows("role create carrier --allow write,describe_topic_let*", "post/carrier allow write topic let* post/carrier allow describe topic let*")
	pat := boss.newUser("post/pat", "", "carrier")
	client := pat.kafka()
	r.check(pat.produce(client, "letters", "x"))
	pat.hides("topic list", "parcels")

	boss.run("role alter carrier --remove-allow write_topic_let*")
	if err := pat.produce(client, "letters", "x"); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Fatalf("got %v after the grant was removed", err)
	}
	id := parse[api.ACL](boss.run("acl create role:carrier write parcels -o json")).ID
	r.check(pat.produce(client, "parcels", "x"))

	boss.shows("role list", "admin yes", "post/carrier - 1")
	boss.refuses("role delete carrier --yes", "the user post/pat holds")
	boss.run("user alter pat --remove-role carrier")
	boss.refuses("role delete carrier --yes", "the ACL "+id+" names")
	boss.run("acl delete --dry-run "+id, "acl delete --yes "+id, "role delete carrier --dry-run", "role delete carrier --yes")
	boss.refuses("role describe carrier", "there is no role")
}

func testExplain(t *testing.T, r rig) {
	r.run("tenant create lab", "acl create role:writer write results.raw --deny --scope lab",
		"acl create lab/eve write notes --host 192.0.2.7 --scope lab", "acl create lab/eve write,create drafts* --scope lab/default")
	ada, eve := r.newUser("lab/ada", "", "writer"), r.newUser("lab/eve", "")
	r.shows("acl explain lab/ada write results.raw", "lab/ada may not write topic results.raw in lab/default: a grant denies it",
		"deny write topic results.raw lab ACL", "allow write topic * lab role writer")
	r.shows("acl explain lab/ada write x -N public/default", "outside the tenant")
	r.shows("acl explain lab/ada alter --kind cluster", "may not alter cluster")
	r.shows("acl explain lab/ada read notes", "no grant allows it")
	r.shows("acl explain lab/eve write notes --host 192.0.2.7", "lab/eve may write")
	r.shows("acl explain lab/visitor read notes --role reader", "lab/visitor may read")
	eve.shows("acl explain eve create drafts.1", "lab/eve may create")
	eve.refuses("acl explain ada write notes", "permission denied")

	for _, topic := range []string{"results.raw", "notes", "drafts.1"} {
		r.run("topic create -N lab/default " + topic)
		for _, user := range []rig{ada, eve} {
			status, _ := user.call("POST /v1/namespaces/lab/default/topics/"+topic+"/messages", "x")
			if e := parse[api.Explanation](r.run("acl explain -o json " + user.user + " write " + topic)); e.Allowed != (status == http.StatusCreated) {
				t.Errorf("%s got %d from %s, against %+v", user.user, status, topic, e)
			}
		}
	}
}

func testLockOut(_ *testing.T, r rig) {
	const cause = "your own right to undo it"
	r.run("tenant create keep")
	boss := r.newUser("keep/boss", "", "admin")
	r.refuses("acl create * all --kind tenant --deny --scope *", cause)
	boss.refuses("acl create role:admin alter --kind tenant --deny", cause)
	boss.run("role create shackle", "user alter boss --add-role shackle")
	boss.refuses("role alter shackle --deny all_tenant", cause)

	// No rule within a tenant binds the hands of the cluster's administrators.
	id := parse[api.ACL](r.run("acl create * all --kind tenant --deny --scope keep -o json")).ID
	boss.refuses("namespace create keep/x", "permission denied")
	r.run("acl delete --yes " + id)
	boss.run("namespace create keep/x")
}
