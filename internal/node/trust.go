package node

import (
	"fmt"

	"github.com/millrace-io/millrace/internal/certs"
	"github.com/millrace-io/millrace/internal/meta/etcd"
	"github.com/millrace-io/millrace/internal/rpc"
)

// openTrust returns nil if the node trusts whoever reaches its peer port.
func (n *Node) openTrust() (*rpc.Trust, error) {
	switch {
	case !n.config.ClusterSecret.IsZero():
		return rpc.TrustSecret(n.config.ClusterSecret)
	case n.config.PeersSecured():
		trust, err := rpc.TrustCertificates(n.config.PeerTLS, n.logger)
		if err != nil {
			return nil, fmt.Errorf("--peer-cert: %w", err)
		}
		return trust, nil
	}
	return nil, nil
}

func (n *Node) etcdLogin() (login etcd.Login, err error) {
	login = etcd.Login{User: n.config.EtcdUser, Password: n.config.EtcdPassword}
	if login.TLS, err = certs.Open(n.config.EtcdTLS, n.logger); err != nil {
		return login, fmt.Errorf("--etcd-ca or --etcd-cert: %w", err)
	}
	return login, nil
}
