package rpc

import (
	"context"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/millrace-io/millrace/internal/certs"
	"github.com/millrace-io/millrace/internal/secret"
)

const (
	// A caller can test guesses offline against a node's certificate, so a secret
	// must be far stronger than a password.
	minSecretLength, minSecretVariety = 32, 10

	// memberName is in every certificate that comes of a secret, and openName in
	// that of a node which trusts everyone.
	memberName, openName = "member.millrace.invalid", "open.millrace.invalid"
)

// ErrUntrusted means that two nodes cannot prove themselves to each other. It comes
// with ErrUnreachable, and the handler did not run.
var ErrUntrusted = errors.New("the nodes do not trust each other")

// Trust is how nodes prove to each other that they belong together: by TLS 1.3, with
// a certificate at both ends. A nil Trust trusts everyone, and its calls are plain.
type Trust struct {
	files  certs.Files
	source *certs.Source
	// name is what a certificate must hold. If empty, it is the host that was dialled.
	name    string
	release func()
}

// TrustCertificates trusts whoever has a certificate from files.CA.
func TrustCertificates(files certs.Files, logger *slog.Logger) (*Trust, error) {
	source, err := certs.Open(files, logger)
	if err != nil {
		return nil, err
	}
	intermediates, chain := x509.NewCertPool(), source.Certificate()
	for _, der := range chain.Certificate[1:] {
		if c, err := x509.ParseCertificate(der); err == nil {
			intermediates.AddCert(c)
		}
	}
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		options := x509.VerifyOptions{Roots: source.Authorities(), Intermediates: intermediates, KeyUsages: []x509.ExtKeyUsage{usage}}
		if _, err := chain.Leaf.Verify(options); err != nil {
			return nil, fmt.Errorf("%s must be signed by %s for both servers and clients: %w", files.Cert, files.CA, err)
		}
	}
	return &Trust{files: files, source: source, release: func() {}}, nil
}

// TrustSecret trusts whoever knows one of the secrets, given one to a line, and
// proves knowledge of the first. Each secret yields the key of an authority, with
// which a node certifies a key of its own that lasts as long as the process.
func TrustSecret(secrets secret.Secret) (*Trust, error) {
	var cert, key, authorities []byte
	for line := range strings.Lines(secrets.Reveal()) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		if weak(line) {
			return nil, fmt.Errorf("the cluster secret is too weak: it needs %d random characters or more, as from 'openssl rand -base64 32'", minSecretLength)
		}
		authority := deriveAuthority(line)
		if authorities = append(authorities, pemOf(authority)...); cert == nil {
			own := issue(memberName, newKey(), &authority)
			cert = pemOf(own)
			key = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(own.PrivateKey))})
		}
	}
	if cert == nil {
		return nil, errors.New("the cluster secret is blank")
	}
	// etcd takes its certificates only from files.
	paths, release, err := privateFiles(cert, key, authorities)
	if err != nil {
		return nil, fmt.Errorf("hold the certificate that comes of the cluster secret: %w", err)
	}
	t, err := TrustCertificates(certs.Files{Cert: paths[0], Key: paths[1], CA: paths[2]}, nil)
	if err != nil {
		release()
		return nil, err
	}
	t.name, t.release = memberName, release
	return t, nil
}

// weak catches what is short, made of few characters, or one piece repeated.
func weak(text string) bool {
	variety := len(slices.Compact(slices.Sorted(slices.Values([]rune(text)))))
	return len(text) < minSecretLength || variety < minSecretVariety || strings.Contains(text[1:], text[:len(text)/2])
}

// must is for calls that fail only when given a wrong argument.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKey() ed25519.PrivateKey {
	seed := make([]byte, ed25519.SeedSize)
	rand.Read(seed)
	return ed25519.NewKeyFromSeed(seed)
}

func deriveAuthority(text string) tls.Certificate {
	seed := must(hkdf.Key(sha256.New, []byte(text), nil, "millrace peer authority 1", ed25519.SeedSize))
	return issue("authority.millrace.invalid", ed25519.NewKeyFromSeed(seed), nil)
}

// issue makes a certificate that no clock can make invalid. With no authority, it is one.
func issue(name string, key ed25519.PrivateKey, authority *tls.Certificate) tls.Certificate {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
		BasicConstraintsValid: true, IsCA: authority == nil,
	}
	if authority == nil {
		authority = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der := must(x509.CreateCertificate(rand.Reader, template, authority.Leaf, key.Public(), authority.PrivateKey))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: must(x509.ParseCertificate(der))}
}

func pemOf(c tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Leaf.Raw})
}

// Close ends the use of Files.
func (t *Trust) Close() {
	if t != nil {
		t.release()
	}
}

// Files returns what another TLS client needs to call the nodes: its certificates,
// and the name to expect if that is not the host's.
func (t *Trust) Files() (_ certs.Files, serverName string) { return t.files, t.name }

// openCertificate is for etcd's members, which speak TLS even with nothing to prove.
var openCertificate = sync.OnceValue(func() tls.Certificate { return issue(openName, newKey(), nil) })

func (t *Trust) serverConfig() *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS13, NextProtos: []string{"h2", "http/1.1"}, SessionTicketsDisabled: true}
	if t == nil {
		config.Certificates = []tls.Certificate{openCertificate()}
		return config
	}
	config.Certificates = []tls.Certificate{*t.source.Certificate()}
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, t.source.Authorities()
	return config
}

// Dial connects to a node over TCP. It suits NewClient.
func (t *Trust) Dial(ctx context.Context, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil || t == nil {
		return conn, err
	}
	config := t.source.Client()
	config.MinVersion, config.DynamicRecordSizingDisabled = tls.VersionTLS13, true
	if config.ServerName = t.name; t.name == "" {
		config.ServerName, _, _ = net.SplitHostPort(addr) // It has just been dialled.
	}
	secure := tls.Client(conn, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, t.explain(err)
	}
	return abruptConn{secure}, nil
}

func (t *Trust) explain(err error) error {
	refused, ok := errors.AsType[*tls.CertificateVerificationError](err)
	if !ok {
		return err
	}
	switch theirs := refused.UnverifiedCertificates[0].Subject.CommonName; {
	case theirs == openName:
		return fmt.Errorf("%w: it was started with no cluster secret or peer certificate, and this node has one", ErrUntrusted)
	case theirs == memberName && t.name == memberName:
		return fmt.Errorf("%w: its cluster secret is not this node's", ErrUntrusted)
	case theirs == memberName || t.name == memberName:
		return fmt.Errorf("%w: one has a cluster secret and the other a peer certificate", ErrUntrusted)
	}
	return fmt.Errorf("%w: its peer certificate is refused: %w", ErrUntrusted, refused.Err)
}

// abruptConn closes without TLS's farewell, which can wait seconds for a peer that
// has hung. Every message between nodes carries its own length.
type abruptConn struct{ *tls.Conn }

func (c abruptConn) Close() error { return c.NetConn().Close() }

// Read reports the other end's refusal, which in TLS 1.3 follows the handshake.
func (c abruptConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		err = fmt.Errorf("%w: it refuses this node's cluster secret or peer certificate: %w", ErrUntrusted, err)
	}
	return n, err
}
