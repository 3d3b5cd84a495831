package etcd

import (
	"context"
	"crypto/tls"
	"net"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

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

// dial returns a client of one endpoint, with the store's trust or login.
func (s *Store) dial(config clientv3.Config) (*clientv3.Client, error) {
	if s.login.TLS != nil && strings.HasPrefix(config.Endpoints[0], "https://") {
		config.TLS = s.login.TLS.Client()
	}
	if s.trust != nil {
		config.DialOptions = append(config.DialOptions, grpc.WithContextDialer(func(ctx context.Context, addr string) (net.Conn, error) {
			return s.trust.Dial(ctx, addr)
		}))
	}
	if s.login.User != "" {
		if err := reach(config); err != nil {
			return nil, err
		}
		config.Username, config.Password, config.DialTimeout = s.login.User, s.login.Password.Reveal(), callTimeout
	}
	return clientv3.New(config)
}

// reach returns why an endpoint cannot be connected to, if that shows soon. A client
// that logs in would wait out its whole timeout instead, and then not say why.
func reach(config clientv3.Config) error {
	client, err := clientv3.New(config)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(config.Context, probeTimeout)
	defer cancel()
	if _, err := pb.NewMaintenanceClient(client.ActiveConnection()).Status(ctx, &pb.StatusRequest{}); status.Code(err) == codes.Unavailable {
		return err
	}
	return nil
}
