package logins_test

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/millrace-io/millrace/test/internal/proc"
)

func passwordMechanisms(user, password string) []sasl.Mechanism {
	auth := scram.Auth{User: user, Pass: password}
	return []sasl.Mechanism{plain.Auth{User: user, Pass: password}.AsMechanism(), auth.AsSha256Mechanism(), auth.AsSha512Mechanism()}
}

func testMechanisms(_ *testing.T, r rig) {
	password := r.newUser("mechanisms", "writer")
	token := r.newToken("mechanisms", 0).Token
	for _, mechanism := range append(passwordMechanisms("mechanisms", password),
		oauth.Auth{Token: token}.AsMechanism(), plain.Auth{User: "token", Pass: token}.AsMechanism()) {
		r.produce("public/default", kgo.SASL(mechanism))
	}
	r.want(200, basic("mechanisms", password), "GET", topicsPath, nil)
	r.want(200, basic("token", token), "GET", topicsPath, nil)
	r.want(200, bearer(token), "GET", topicsPath, nil)
	r.want(401, bearer(token+"A"), "GET", topicsPath, nil)
	r.want(401, nil, "GET", topicsPath, nil)
	r.want(401, nil, "GET", "/metrics", nil)
	r.want(200, nil, "GET", "/readyz", nil)
}

func testNamespaces(t *testing.T, r rig) {
	const user = "acme/ann@example.com"
	password := r.newUser(user, "writer")
	as := func(name string) kgo.Opt { return kgo.SASL(scram.Auth{User: name, Pass: password}.AsSha256Mechanism()) }
	r.produce("acme/default", as(user))
	r.produce("acme/prod", as(user+"@acme/prod"))
	r.produce("acme/prod", as(user), kgo.SeedBrokers(r.plain))
	r.produce("acme/prod", kgo.SASL(oauth.Auth{Token: r.newToken(user, 0).Token, Extensions: map[string]string{"namespace": "acme/prod"}}.AsMechanism()))
	if resp := r.wire().plain(user+"@public/default", password); resp.ErrorCode != kerr.SaslAuthenticationFailed.Code {
		t.Errorf("in another tenant's namespace, got %+v", resp)
	}
}

func testBareMessages(_ *testing.T, r rig) {
	password := r.newUser("bare", "writer")
	old := kversion.Stable()
	old.SetMaxKeyVersion(kmsg.SASLHandshake.Int16(), 0)
	w := r.wire()
	w.handshake(0, "SCRAM-SHA-512")
	session, message, _ := scram.Auth{User: "bare", Pass: password}.AsSha512Mechanism().Authenticate(r.t.Context(), "")
	for done := false; !done; {
		w.sendBare(message)
		var err error
		if done, message, err = session.Challenge(w.frame()); err != nil {
			r.t.Fatal(err)
		}
	}
	w.isServed()
	r.produce("public/default", kgo.MaxVersions(old), kgo.SASL(passwordMechanisms("bare", password)[0]))

	w = r.wire()
	w.handshake(0, "PLAIN")
	w.sendBare([]byte("\x00bare\x00wrong"))
	w.isClosed()
}

func testStrangers(t *testing.T, r rig) {
	password := r.newUser("impostor")
	announce := func(w wire, key kmsg.Key, size uint32) {
		_, _ = w.Write(append(binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(nil, size), uint16(key)), 0, 1, 0, 0, 0, 0))
	}
	began := time.Now()
	for _, offend := range []func(wire){
		func(w wire) { w.send(&kmsg.MetadataRequest{Version: 1}) },
		func(w wire) { announce(w, kmsg.Produce, 1<<20) },
		func(w wire) { w.handshake(1, "PLAIN"); announce(w, kmsg.SASLAuthenticate, 17<<10) },
		func(w wire) { w.handshake(0, "PLAIN"); announce(w, 0, 17<<10) },
		func(w wire) { w.authenticate("\x00impostor\x00" + password) },
		func(w wire) { w.handshake(1, "PLAIN"); w.handshake(1, "PLAIN") },
		func(w wire) { w.handshake(1, "PLAIN"); w.authenticate("admin\x00impostor\x00" + password) },
		func(w wire) { w.handshake(1, "SCRAM-SHA-256"); w.authenticate("n,a=admin,n=impostor,r=abc") },
		func(w wire) { w.handshake(1, "OAUTHBEARER"); w.authenticate(password) },
		func(w wire) {
			w.handshake(1, "SCRAM-SHA-256")
			w.authenticate("n,,n=impostor,r=abc")
			w.send(&kmsg.MetadataRequest{Version: 1})
		},
	} {
		w := r.wire()
		offend(w)
		w.isClosed()
	}
	if time.Since(began) > 10*time.Second && strings.Count(r.Log(), "no login within") > 1 {
		t.Error("one was closed only by the time limit")
	}
	for _, mechanism := range []string{"GSSAPI", "ANONYMOUS", "EXTERNAL"} {
		if resp := r.wire().handshake(1, mechanism); resp.ErrorCode != kerr.UnsupportedSaslMechanism.Code || !slices.Contains(resp.SupportedMechanisms, "PLAIN") {
			t.Errorf("%s: got %+v", mechanism, resp)
		}
	}
}

func testUnknownUsers(t *testing.T, r rig) {
	r.newUser("known")
	// The name of a user who does not exist may be somebody's password.
	unknown, wrong := r.secret(rand.Text()), r.secret(rand.Text())
	told := func(user string) (all []string) {
		for _, mechanism := range passwordMechanisms(user, wrong) {
			seed := r.kafka(kgo.SASL(mechanism)).SeedBrokers()[0]
			_, refusal := seed.Request(t.Context(), kmsg.NewPtrMetadataRequest())
			if !errors.Is(refusal, kerr.SaslAuthenticationFailed) {
				t.Fatalf("%s: got %v", mechanism.Name(), refusal)
			}
			all = append(all, refusal.Error())
		}
		return append(all, r.want(401, basic(user, wrong), "GET", topicsPath, nil).body)
	}
	if a, b := told("known"), told(unknown); !slices.Equal(a, b) {
		t.Errorf("a known user is told %q, and an unknown one %q", a, b)
	}
	salt := func(user string) string {
		w := r.wire()
		w.handshake(1, "SCRAM-SHA-256")
		return regexp.MustCompile(",s=.*").FindString(string(w.authenticate("n,,n=" + user + ",r=abc").SASLAuthBytes))
	}
	if known, decoy := salt("known"), salt(unknown); len(known) != len(decoy) || known[len(known)-7:] != decoy[len(decoy)-7:] || decoy != salt(unknown) || decoy == salt("other") {
		t.Errorf("a known user's salt is %s, and an unknown one's %s", known, decoy)
	}
	proc.Eventually(t, func() error {
		audit := r.cli("consume", "events", "-N", "system/audit", "--from", "start", "--until", "end")
		if !regexp.MustCompile(`"type":"login-failed","user":"known","address":"127\..*wrong password`).MatchString(audit) {
			return fmt.Errorf("the failure is not audited:\n%s", audit)
		}
		return nil
	})
}

func testGuessing(t *testing.T, r rig) {
	password := r.newUser("guessed", "viewer")
	r.want(200, basic("guessed", password), "GET", topicsPath, nil)
	began := time.Now()
	for range 6 {
		r.want(401, basic("guessed", "wrong"), "GET", topicsPath, nil)
	}
	if took := time.Since(began); took < time.Second {
		t.Errorf("six guesses took only %s", took)
	}
	r.rig(t).want(200, basic("guessed", password), "GET", topicsPath, nil)
	r.want(200, basic("guessed", password), "GET", topicsPath, nil)
}

func testReauthentication(t *testing.T, r rig) {
	r.newUser("renewing", "viewer")
	other := r.newUser("renewing-other", "viewer")
	lasting, left, renewed := r.newToken("renewing", 0), r.wire(), r.wire()
	short := r.newToken("renewing", shortLife)
	left.plain("token", short.Token)
	if resp := renewed.plain("token", short.Token); resp.ErrorCode != 0 || resp.SessionLifetimeMillis < 1 || resp.SessionLifetimeMillis > shortLife.Milliseconds() {
		t.Fatalf("got %+v", resp)
	}
	if resp := renewed.plain("token", lasting.Token); resp.ErrorCode != 0 || resp.SessionLifetimeMillis != 0 {
		t.Fatalf("got %+v", resp)
	}
	left.isClosed()
	if time.Now().Before(short.Expires.Add(-10 * time.Millisecond)) {
		t.Error("the connection was closed before its token expired")
	}
	renewed.isServed()
	if resp := renewed.plain("renewing-other", other); resp.ErrorCode != kerr.SaslAuthenticationFailed.Code {
		t.Errorf("as another user, got %+v", resp)
	}
	renewed.isClosed()
}

func testSCRAMCredentials(t *testing.T, r rig) {
	admin := kadm.NewClient(r.kafka(kgo.SASL(passwordMechanisms("acme/scram-admin", r.newUser("acme/scram-admin", "admin"))[0])))
	alter := func(deletions []kadm.DeleteSCRAM, upserts ...kadm.UpsertSCRAM) error {
		results, err := admin.AlterUserSCRAMs(t.Context(), deletions, upserts)
		return cmp.Or(err, results.Error())
	}
	logsIn := func(user, password string) (which []bool) {
		for _, mechanism := range passwordMechanisms(user, password) {
			_, err := r.rig(t).kafka(kgo.SASL(mechanism)).SeedBrokers()[0].Request(t.Context(), kmsg.NewPtrMetadataRequest())
			which = append(which, err == nil)
		}
		return which
	}
	old, password := r.newUser("acme/rotated"), r.secret(rand.Text())
	for _, user := range []string{"imported", "acme/rotated"} {
		if err := alter(nil, kadm.UpsertSCRAM{User: user, Mechanism: kadm.ScramSha512, Iterations: 4096, Password: password}); err != nil {
			t.Fatal(err)
		}
	}
	if got, stale := logsIn("acme/imported", password), logsIn("acme/rotated", old); !slices.Equal(got, []bool{true, false, true}) || slices.Contains(stale, true) {
		t.Errorf("the new password logs in by %v, and the old by %v", got, stale)
	}
	described := must(admin.DescribeUserSCRAMs(t.Context()))
	if _, sees := described["admin"]; sees || !slices.Equal(described["acme/imported"].CredInfos, []kadm.CredInfo{{Mechanism: kadm.ScramSha512, Iterations: 4096}}) {
		t.Errorf("got %+v", described)
	}
	for want, err := range map[*kerr.Error]error{
		kerr.ResourceNotFound:           alter([]kadm.DeleteSCRAM{{User: "imported", Mechanism: kadm.ScramSha256}}),
		kerr.UnacceptableCredential:     alter(nil, kadm.UpsertSCRAM{User: "weak", Mechanism: kadm.ScramSha256, Iterations: 4096, Salt: []byte("s"), SaltedPassword: []byte("short")}),
		kerr.ClusterAuthorizationFailed: alter(nil, kadm.UpsertSCRAM{User: "/admin", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "x"}),
	} {
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	if err := alter([]kadm.DeleteSCRAM{{User: "imported", Mechanism: kadm.ScramSha512}}); err != nil || slices.Contains(logsIn("acme/imported", password), true) {
		t.Errorf("the password outlives its deletion: %v", err)
	}
}

func testSlowReader(t *testing.T, r rig) {
	const records, size = 16, 900_000 // more than the sockets hold
	password := r.newUser("slow", "admin")
	producer := r.kafka(kgo.SASL(passwordMechanisms("slow", password)[0]), kgo.ProducerBatchCompression(kgo.NoCompression()))
	for range records {
		if err := producer.ProduceSync(t.Context(), &kgo.Record{Topic: "slow", Value: make([]byte, size)}).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	w := r.wire()
	w.plain("slow", password)
	w.send(&kmsg.FetchRequest{Version: 4, ReplicaID: -1, MaxBytes: 1 << 30, Topics: []kmsg.FetchRequestTopic{
		{Topic: "slow", Partitions: []kmsg.FetchRequestTopicPartition{{PartitionMaxBytes: 1 << 30}}},
	}})
	time.Sleep(1200 * time.Millisecond) // past two of the server's checks on a stalled write
	var length uint32
	if err := binary.Read(w, binary.BigEndian, &length); err != nil || length < 6<<20 {
		t.Fatalf("the response has %d bytes: %v", length, err)
	}
	if _, err := io.CopyN(io.Discard, w, int64(length)); err != nil {
		t.Fatal(err)
	}
	w.isServed()
}
