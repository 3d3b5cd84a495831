// Package certs gives TLS its certificates from PEM files that may be replaced
// while the process runs.
//
// The files are read again when a handshake needs them, at most once a second,
// so there is nothing to start or stop. Files that do not parse, as between the
// writing of a certificate and of its key, leave the last good ones in use.
package certs

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	checkInterval = time.Second
	maxFileBytes  = 4 << 20
)

// Files names PEM files. Cert and Key go together; they and CA are each optional.
type Files struct {
	// Cert is this end's certificate, followed by any intermediates.
	Cert, Key string
	// CA is the authorities that may sign the other end's certificate.
	CA string
}

// Source is the current contents of some Files. It is safe for concurrent use.
type Source struct {
	files   Files
	logger  *slog.Logger
	current atomic.Pointer[contents]

	checking    sync.Mutex
	checked     time.Time
	lastFailure string
}

type contents struct {
	raw         [3][]byte
	certificate *tls.Certificate
	authorities *x509.CertPool
}

// Open reads the files for the first time. logger may be nil.
func Open(files Files, logger *slog.Logger) (*Source, error) {
	if (files.Cert == "") != (files.Key == "") {
		return nil, errors.New("a certificate and its key must be given together")
	}
	s := &Source{files: files, logger: cmp.Or(logger, slog.New(slog.DiscardHandler)), checked: time.Now()}
	_, err := s.load()
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Source) load() (changed bool, err error) {
	var next contents
	for i, path := range []string{s.files.Cert, s.files.Key, s.files.CA} {
		if next.raw[i], err = readFile(path); err != nil {
			return false, err
		}
	}
	if last := s.current.Load(); last != nil && slices.EqualFunc(last.raw[:], next.raw[:], bytes.Equal) {
		return false, nil
	}
	if s.files.Cert != "" {
		pair, err := tls.X509KeyPair(next.raw[0], next.raw[1])
		if err != nil {
			return false, fmt.Errorf("the certificate %s with the key %s: %w", s.files.Cert, s.files.Key, err)
		}
		next.certificate = &pair
	}
	if s.files.CA != "" {
		if next.authorities = x509.NewCertPool(); !next.authorities.AppendCertsFromPEM(next.raw[2]) {
			return false, fmt.Errorf("%s holds no PEM certificate", s.files.CA)
		}
	}
	s.current.Store(&next)
	return true, nil
}

func readFile(path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s is over %d MiB, too long for certificates", path, maxFileBytes>>20)
	}
	// A byte order mark hides the block after it, also where files were joined.
	return bytes.ReplaceAll(text, []byte("\ufeff"), nil), err
}

// fresh lets one caller look at the files while the others use what is loaded.
func (s *Source) fresh() *contents {
	if s.checking.TryLock() {
		defer s.checking.Unlock()
		if time.Since(s.checked) >= checkInterval {
			s.checked = time.Now()
			s.reload()
		}
	}
	return s.current.Load()
}

func (s *Source) reload() {
	changed, err := s.load()
	switch {
	case err == nil:
		if s.lastFailure = ""; changed {
			s.logger.Info("reloaded certificates", "cert", s.files.Cert, "ca", s.files.CA)
		}
	case err.Error() != s.lastFailure:
		s.lastFailure = err.Error()
		s.logger.Warn("cannot reload certificates, so the last good ones stay in use", "error", err)
	}
}

// Certificate returns this end's certificate, or nil if Files names none.
func (s *Source) Certificate() *tls.Certificate { return s.fresh().certificate }

// Authorities returns those of Files.CA, or nil if it names none.
func (s *Source) Authorities() *x509.CertPool { return s.fresh().authorities }

// Server returns settings for a listener, which follow the files. Without
// Files.CA no client is asked for a certificate, whatever clients says: TLS would
// otherwise accept any that a public authority has signed.
func (s *Source) Server(clients tls.ClientAuthType) *tls.Config {
	if s.files.CA == "" {
		clients = tls.NoClientCert
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		now := s.fresh()
		if now.certificate == nil {
			return nil, errors.New("the listener has no certificate")
		}
		return &tls.Config{
			MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{*now.certificate}, ClientAuth: clients, ClientCAs: now.authorities,
			// A resumed session would outlive the authority that vouched for its client.
			SessionTicketsDisabled: clients != tls.NoClientCert,
		}, nil
	}}
}

// Client returns settings for dialling. Their certificate follows the files, but
// their authorities (the system's, without Files.CA) are those of this moment, so
// a long-lived caller asks again for each connection.
func (s *Source) Client() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: s.Authorities(), GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		return cmp.Or(s.Certificate(), &tls.Certificate{}), nil
	}}
}
