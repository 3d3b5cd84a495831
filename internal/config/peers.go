package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/certs"
	"github.com/millrace-io/millrace/internal/secret"
)

// PeerSecurity is how nodes prove themselves to each other, and to an outside etcd.
type PeerSecurity struct {
	ClusterSecret secret.Secret
	PeerTLS       certs.Files
	EtcdTLS       certs.Files
	EtcdUser      string
	EtcdPassword  secret.Secret
}

func clusterSecret(c *Config) *secret.Secret { return &c.ClusterSecret }
func etcdPassword(c *Config) *secret.Secret  { return &c.EtcdPassword }

var encryptionSettings = []setting{
	{"master-key-file", single, "encrypt data at rest, under the master key in `FILE`",
		verbatim(func(c *Config) *string { return &c.MasterKeyFile })},
	secretValue("cluster-secret", clusterSecret),
	secretFile("cluster-secret", "admit only nodes that have the secret in `FILE`, and encrypt what they send", clusterSecret),
	{"peer-cert", single, "prove this node to the others with the certificate in `FILE`, instead of a secret",
		verbatim(func(c *Config) *string { return &c.PeerTLS.Cert })},
	{"peer-key", single, "the `FILE` with the key of --peer-cert",
		verbatim(func(c *Config) *string { return &c.PeerTLS.Key })},
	{"peer-ca", single, "admit only nodes with a certificate from the authority in `FILE`",
		verbatim(func(c *Config) *string { return &c.PeerTLS.CA })},
	{"etcd-ca", single, "trust the authority in `FILE` for an https --etcd (default: the system's)",
		verbatim(func(c *Config) *string { return &c.EtcdTLS.CA })},
	{"etcd-cert", single, "show --etcd the certificate in `FILE`",
		verbatim(func(c *Config) *string { return &c.EtcdTLS.Cert })},
	{"etcd-key", single, "the `FILE` with the key of --etcd-cert",
		verbatim(func(c *Config) *string { return &c.EtcdTLS.Key })},
	{"etcd-user", single, "log in to --etcd as `NAME`",
		verbatim(func(c *Config) *string { return &c.EtcdUser })},
	secretValue("etcd-password", etcdPassword),
	secretFile("etcd-password", "the `FILE` with the password of --etcd-user", etcdPassword),
}

// PeersSecured reports whether the peer port admits only nodes of the cluster.
func (c *Config) PeersSecured() bool { return !c.ClusterSecret.IsZero() || c.PeerTLS.Cert != "" }

func (c *Config) checkPeerSecurity() error {
	peer, none := c.PeerTLS, certs.Files{}
	plainEtcd := slices.ContainsFunc(c.Etcd, func(endpoint string) bool { return !strings.HasPrefix(endpoint, "https://") })
	switch {
	case peer != none && (peer.Cert == "" || peer.Key == "" || peer.CA == ""):
		return errors.New("--peer-cert, --peer-key and --peer-ca go together")
	case peer != none && !c.ClusterSecret.IsZero():
		return errors.New("give a cluster secret or --peer-cert, not both")
	case len(c.Etcd) == 0 && (c.EtcdTLS != none || c.EtcdUser != ""):
		return errors.New("--etcd-ca, --etcd-cert and --etcd-user need --etcd")
	case c.EtcdTLS != none && plainEtcd:
		return errors.New("--etcd-ca and --etcd-cert need every URL in --etcd to begin with https://")
	case (c.EtcdUser == "") != c.EtcdPassword.IsZero():
		return errors.New("--etcd-user goes with --etcd-password-file or MILLRACE_ETCD_PASSWORD")
	}
	return nil
}

// guardPeer keeps the peer listener from strangers, who could read and change everything
// through it. placed says that it was given an IP of its own.
func (c *Config) guardPeer(l *Listener, placed bool) error {
	switch {
	case l.IP.IsLoopback() || c.Insecure || c.PeersSecured():
	case !c.Clustered() && !placed:
		l.IP = loopback // Nobody needs to call a single node.
	default:
		return fmt.Errorf("the peer listener would be on %s, where whoever reaches it can read and change everything: give every node "+
			"the same --cluster-secret-file, made with 'openssl rand -base64 32', or add --insecure if the network is trusted", l.IP)
	}
	return nil
}
