package etcd

import (
	"context"
	"crypto/tls"
	"net"
	"strings"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/millrace-io/millrace/internal/certs"
	"github.com/millrace-io/millrace/internal/rpc"
	"github.com/millrace-io/millrace/internal/secret"
)

// Members always speak TLS to each other, and with no Trust check nothing. Their
// URLs are part of etcd's membership, which only a quorum can change: with two
// schemes, a cluster that was given a secret could never form one again.
const peerScheme = "https"

func peerTLS(trust *rpc.Trust) transport.TLSInfo {
	if trust == nil {
		return transport.TLSInfo{InsecureSkipVerify: true}
	}
	files, name := trust.Files()
	return transport.TLSInfo{CertFile: files.Cert, KeyFile: files.Key, TrustedCAFile: files.CA, ServerName: name, MinVersion: tls.VersionTLS13}
}

// Login is what an outside etcd asks of its clients.
type Login struct {
	// TLS is for https endpoints. If it is nil, they need a public authority's certificate.
	TLS      *certs.Source
	User     string
	Password secret.Secret
}

// secure completes the settings of a client of one endpoint.
func (s *Store) secure(config *clientv3.Config) {
	// The client logs in as it is made, and waits this long for that.
	if config.Username, config.Password = s.login.User, s.login.Password.Reveal(); config.Username != "" {
		config.DialTimeout = callTimeout
	}
	if s.login.TLS != nil && strings.HasPrefix(config.Endpoints[0], "https://") {
		config.TLS = s.login.TLS.Client()
	}
	if s.trust != nil {
		config.DialOptions = append(config.DialOptions, grpc.WithContextDialer(func(ctx context.Context, addr string) (net.Conn, error) {
			return s.trust.Dial(ctx, addr)
		}))
	}
}
