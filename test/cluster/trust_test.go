package cluster

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/millrace-io/millrace/internal/certs"
	"github.com/millrace-io/millrace/internal/certs/certstest"
	"github.com/millrace-io/millrace/internal/meta/etcd/etcdtest"
	"github.com/millrace-io/millrace/internal/roster"
	"github.com/millrace-io/millrace/test/internal/proc"
)

// answered returns the services of a peer port that answer a caller who has no secret.
func answered(t *testing.T, n *proc.Node, certificates ...tls.Certificate) (services []string) {
	t.Helper()
	cluster := fmt.Sprintf("%016x", given(roster.ReadHome(n.DataDir))(t).Cluster)
	for _, scheme := range []string{"http", "https"} {
		for service, path := range map[string]string{"calls": "/roster.hello", "etcd's peers": "/members", "etcd's clients": "/etcdserverpb.KV/Range"} {
			transport := &http.Transport{Protocols: new(http.Protocols), TLSClientConfig: &tls.Config{InsecureSkipVerify: true, Certificates: certificates}}
			method, body, header := http.MethodPost, "{}", http.Header{"Millrace-Version": {"1"}}
			switch service {
			case "etcd's peers":
				method, body, header = http.MethodGet, "", http.Header{}
			case "etcd's clients":
				body, header = "\x00\x00\x00\x00\x03\x0a\x01/", http.Header{"Content-Type": {"application/grpc"}, "Millrace-Cluster": {cluster}}
				transport.Protocols.SetHTTP2(true)
				transport.Protocols.SetUnencryptedHTTP2(true)
			}
			transport.Protocols.SetHTTP1(service != "etcd's clients")
			request := given(http.NewRequestWithContext(patient(t), method, scheme+"://"+n.Peer+path, strings.NewReader(body)))(t)
			request.Header = header
			if response, err := transport.RoundTrip(request); err == nil {
				if response.Body.Close(); response.StatusCode == http.StatusOK {
					services = append(services, service+" over "+scheme)
				}
			}
			transport.CloseIdleConnections()
		}
	}
	return services
}

func TestPeerPortAdmitsOnlyThoseWithTheSecret(t *testing.T) {
	t.Parallel()
	secret := newKey()
	open, first := proc.NewNode(t), proc.NewNode(t, "--cluster-secret-file", newFile(t, secret))
	proc.Start(open, first)
	if got := answered(t, open); len(got) != 6 {
		t.Fatalf("a node with no secret answers only %q", got)
	}
	stranger := certstest.New(t).Issue(t, "member.millrace.invalid")
	if got := append(answered(t, first), answered(t, first, given(tls.LoadX509KeyPair(stranger.Cert, stranger.Key))(t))...); len(got) > 0 {
		t.Fatalf("a caller without the secret reached %q", got)
	}

	join := func(to *proc.Node, secrets string) *proc.Node {
		return proc.NewNode(t, "--join", to.Peer, "--cluster-secret-file", newFile(t, secrets))
	}
	wantRefusal(t, join(first, newKey()), 1, "its cluster secret is not this node's")
	wantRefusal(t, proc.NewNode(t, "--join", first.Peer), 1, "admits only nodes that have its cluster secret")
	wantRefusal(t, join(open, secret), 1, "it was started with no cluster secret")
	for _, weak := range []string{"hunter2", strings.Repeat("0", 64), strings.Repeat("correct horse ", 4)} {
		wantRefusal(t, join(first, weak), 1, "too weak")
	}
	// The first step of changing the secret: a node knows the next one too.
	second := join(first, secret+newKey()).Start()
	awaitBrokers(t, second, first.Kafka, second.Kafka)
	if strings.Contains(first.Log()+second.Log(), strings.TrimSpace(secret)) {
		t.Fatal("the secret is in a log")
	}
}

func TestNodesTrustEachOtherByCertificates(t *testing.T) {
	t.Parallel()
	authority := certstest.New(t)
	certified := func(files certs.Files, args ...string) *proc.Node {
		n := proc.NewNode(t, append(args, "--peer-cert", files.Cert, "--peer-key", files.Key, "--peer-ca", files.CA)...)
		n.Peer = net.JoinHostPort("127.0.0.1", strconv.Itoa(proc.FreePorts(t, "127.0.0.1", 1)))
		return n
	}
	issue := func(from *certstest.Authority, trusting *certstest.Authority) certs.Files {
		files := from.Issue(t, "node")
		files.CA = trusting.File
		return files
	}
	first := certified(issue(authority, authority)).Start()
	other := certstest.New(t)
	wantRefusal(t, certified(issue(other, other), "--join", first.Peer), 1, "its peer certificate is refused")
	wantRefusal(t, certified(issue(other, authority), "--join", first.Peer), 1, "must be signed by")
	if got := answered(t, first); len(got) > 0 {
		t.Fatalf("a caller without a certificate reached %q", got)
	}

	later := proc.Start(certified(issue(authority, authority), "--join", first.Peer), certified(issue(authority, authority), "--join", first.Peer))
	awaitStatus(t, first, "3 of 3 voters up")
	newTopic(t, first, "mail", -1)
	sent := post(t, first, "mail", "a", 30)
	first.Kill()
	wantLetters(t, later[0], "mail", sent)
}

func TestOutsideEtcdIsReachedWithTLSAndALogin(t *testing.T) {
	t.Parallel()
	authority := certstest.New(t)
	server, ours := authority.Issue(t, "etcd"), authority.Issue(t, "millrace")
	ours.CA = authority.File
	url := "https://" + etcdtest.Start(t, "--cert-file", server.Cert, "--key-file", server.Key, "--trusted-ca-file", authority.File, "--bcrypt-cost", "4")

	ctx, cancel := context.WithTimeout(t.Context(), proc.Patience)
	defer cancel()
	admin := given(clientv3.New(clientv3.Config{
		Endpoints: []string{url}, TLS: given(certs.Open(ours, nil))(t).Client(), DialTimeout: 20 * time.Second, Logger: zap.NewNop(),
	}))(t)
	defer admin.Close()
	for _, name := range []string{"root", "mill"} {
		given(admin.UserAdd(ctx, name, name+"'s password"))(t)
		given(admin.RoleAdd(ctx, name))(t)
		given(admin.UserGrantRole(ctx, name, name))(t)
	}
	given(admin.RoleGrantPermission(ctx, "mill", "/millrace/", clientv3.GetPrefixRangeEnd("/millrace/"), clientv3.PermissionType(clientv3.PermReadWrite)))(t)
	given(admin.AuthEnable(ctx))(t)

	node := func(ca, password string) *proc.Node {
		return proc.NewNode(t, "--etcd", url, "--etcd-ca", ca, "--etcd-cert", ours.Cert, "--etcd-key", ours.Key,
			"--etcd-user", "mill", "--etcd-password-file", newFile(t, password))
	}
	refused := map[string]*proc.Node{"invalid user ID or password": node(ours.CA, "a guess"), "certificate signed by unknown authority": node(certstest.New(t).File, "mill's password")}
	for _, n := range refused {
		n.Launch()
	}
	n := node(ours.CA, "mill's password").Start()
	newTopic(t, n, "mail", -1)
	wantLetters(t, n, "mail", post(t, n, "mail", "a", 10))
	for reason, n := range refused {
		proc.Eventually(t, func() error {
			_, body, err := n.Get("/readyz")
			return lacks(fmt.Sprint(body, err), reason)
		})
	}
}
