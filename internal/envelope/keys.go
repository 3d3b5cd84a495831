package envelope

import (
	"bytes"
	"crypto"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/hpke"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
)

const (
	minRSABits = 2048
	// purpose keeps a wrapped key from being taken for anything else under the same key pair.
	purpose = "millrace envelope 1"
)

var errKeyType = errors.New("its key cannot encrypt: use an X25519, P-256, P-384, P-521 or RSA key, as from 'openssl genpkey -algorithm X25519'")

// keyID is the start of the SHA-256 of a public key in DER.
type keyID [8]byte

func idOf(public crypto.PublicKey) (keyID, error) {
	der, err := x509.MarshalPKIXPublicKey(public)
	sum := sha256.Sum256(der)
	return keyID(sum[:]), err
}

// PublicKey is a recipient.
type PublicKey struct {
	id   keyID
	wrap func(dataKey []byte) ([]byte, error)
}

// PrivateKey opens what was encrypted for its PublicKey.
type PrivateKey struct {
	id     keyID
	unwrap func(wrapped []byte) ([]byte, error)
}

// blocks returns the PEM blocks in a file, as editors and openssl leave it.
func blocks(text []byte) (found []*pem.Block, _ error) {
	text = bytes.ReplaceAll(text, []byte("\ufeff"), nil)
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "EC PARAMETERS" {
			found = append(found, block)
		}
	}
	if len(found) == 0 {
		return nil, errors.New("it holds no key in PEM form, which begins with -----BEGIN")
	}
	return found, nil
}

// ParsePublicKeys reads public keys in PEM. Of certificates it takes only the first,
// since the rest are the authorities that signed it.
func ParsePublicKeys(text []byte) (keys []PublicKey, _ error) {
	all, err := blocks(text)
	if err != nil {
		return nil, err
	}
	certified := false
	for _, block := range all {
		var parsed crypto.PublicKey
		switch block.Type {
		case "PUBLIC KEY":
			parsed, err = x509.ParsePKIXPublicKey(block.Bytes)
		case "RSA PUBLIC KEY":
			parsed, err = x509.ParsePKCS1PublicKey(block.Bytes)
		case "CERTIFICATE":
			if certified {
				continue
			}
			var certificate *x509.Certificate
			if certificate, err = x509.ParseCertificate(block.Bytes); err == nil {
				parsed, certified = certificate.PublicKey, true
			}
		default:
			err = fmt.Errorf("it holds a %.40q, not a public key: make one with 'openssl pkey -in KEY -pubout'", block.Type)
		}
		if err != nil {
			return nil, err
		}
		key, err := newPublicKey(parsed)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func newPublicKey(parsed crypto.PublicKey) (key PublicKey, err error) {
	switch public := parsed.(type) {
	case *ecdsa.PublicKey:
		agreed, err := public.ECDH()
		if err != nil {
			return key, errKeyType
		}
		return newPublicKey(agreed)
	case *ecdh.PublicKey:
		recipient, err := hpke.NewDHKEMPublicKey(public)
		if err != nil {
			return key, err
		}
		key.wrap = func(dataKey []byte) ([]byte, error) {
			return hpke.Seal(recipient, hpke.HKDFSHA256(), hpke.AES256GCM(), []byte(purpose), dataKey)
		}
	case *rsa.PublicKey:
		if bits := public.N.BitLen(); bits < minRSABits {
			return key, fmt.Errorf("its RSA key has %d bits, and the least is %d", bits, minRSABits)
		}
		key.wrap = func(dataKey []byte) ([]byte, error) {
			return rsa.EncryptOAEP(sha256.New(), rand.Reader, public, dataKey, []byte(purpose))
		}
	default:
		return key, errKeyType
	}
	key.id, err = idOf(parsed)
	return key, err
}

// ParsePrivateKeys reads the private keys in a PEM file, and passes over anything else in it.
func ParsePrivateKeys(text []byte) (keys []PrivateKey, _ error) {
	all, err := blocks(text)
	if err != nil {
		return nil, err
	}
	for _, block := range all {
		var parsed crypto.PrivateKey
		switch {
		case block.Type == "ENCRYPTED PRIVATE KEY" || strings.Contains(block.Headers["Proc-Type"], "ENCRYPTED"):
			err = errors.New("its key has a passphrase: take that off with 'openssl pkey -in KEY'")
		case block.Type == "PRIVATE KEY":
			parsed, err = x509.ParsePKCS8PrivateKey(block.Bytes)
		case block.Type == "RSA PRIVATE KEY":
			parsed, err = x509.ParsePKCS1PrivateKey(block.Bytes)
		case block.Type == "EC PRIVATE KEY":
			parsed, err = x509.ParseECPrivateKey(block.Bytes)
		default:
			continue
		}
		if err != nil {
			return nil, err
		}
		key, err := newPrivateKey(parsed)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("it holds a %.40q, not a private key as openssl writes them", all[0].Type)
	}
	return keys, nil
}

func newPrivateKey(parsed crypto.PrivateKey) (key PrivateKey, err error) {
	switch private := parsed.(type) {
	case *ecdsa.PrivateKey:
		agreed, err := private.ECDH()
		if err != nil {
			return key, errKeyType
		}
		return newPrivateKey(agreed)
	case *ecdh.PrivateKey:
		recipient, err := hpke.NewDHKEMPrivateKey(private)
		if err != nil {
			return key, err
		}
		key.unwrap = func(wrapped []byte) ([]byte, error) {
			return hpke.Open(recipient, hpke.HKDFSHA256(), hpke.AES256GCM(), []byte(purpose), wrapped)
		}
		key.id, err = idOf(private.PublicKey())
		return key, err
	case *rsa.PrivateKey:
		key.unwrap = func(wrapped []byte) ([]byte, error) {
			return rsa.DecryptOAEP(sha256.New(), nil, private, wrapped, []byte(purpose))
		}
		key.id, err = idOf(private.Public())
		return key, err
	}
	return key, errKeyType
}
