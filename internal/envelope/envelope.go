// Package envelope encrypts a message's value for its consumers, so that no server
// can read it.
//
// A value is encrypted with AES-256-GCM under a random data key, which is wrapped
// for each recipient: by HPKE (RFC 9180) for an elliptic-curve key, or RSA-OAEP.
// A producer keeps a data key for many messages, so both ends seldom pay for a
// public-key operation. Numbers are big-endian.
//
//	head   magic (7) | version, 1 | recipients (1) | for each: key id (8), length (2), wrapped key
//	body   nonce (12) | encrypted value | tag (16), which covers the head too
//
// An envelope says nothing of who made it: anyone with a public key can.
// Everything here is safe for concurrent use.
package envelope

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// magic begins no text, in any encoding of Unicode.
	magic   = "\xc1\x00\xdcMRE\xff"
	version = 1

	maxRecipients = 64
	dataKeyBytes  = 32
	// A data key is replaced long before random nonces could collide.
	dataKeyMessages, dataKeyAge = 1 << 20, 10 * time.Minute
	maxCachedKeys               = 256
)

var (
	// ErrNoKey means that a value is encrypted, and not for any of the keys at hand.
	ErrNoKey = errors.New("it is encrypted end to end")
	// ErrDamaged means that an envelope is not what its producer made.
	ErrDamaged = errors.New("it is encrypted end to end, and is damaged or was altered")
)

func newAEAD(dataKey []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(dataKey)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Sealer encrypts values. A nil one leaves them as they are.
type Sealer struct {
	recipients []PublicKey

	mu      sync.Mutex
	head    []byte
	aead    cipher.AEAD
	left    int
	expires time.Time
}

// NewSealer returns nil if there are no recipients.
func NewSealer(recipients []PublicKey) (*Sealer, error) {
	switch {
	case len(recipients) == 0:
		return nil, nil
	case len(recipients) > maxRecipients:
		return nil, fmt.Errorf("a message can be encrypted for %d keys, not %d", maxRecipients, len(recipients))
	}
	s := &Sealer{recipients: recipients}
	return s, s.renew()
}

func (s *Sealer) renew() error {
	dataKey := make([]byte, dataKeyBytes)
	rand.Read(dataKey)
	head := append([]byte(magic), version, byte(len(s.recipients)))
	for _, r := range s.recipients {
		wrapped, err := r.wrap(dataKey)
		if err != nil {
			return fmt.Errorf("encrypt for key %x: %w", r.id, err)
		}
		head = append(binary.BigEndian.AppendUint16(append(head, r.id[:]...), uint16(len(wrapped))), wrapped...)
	}
	aead, err := newAEAD(dataKey)
	if err == nil {
		s.head, s.aead, s.left, s.expires = head, aead, dataKeyMessages, time.Now().Add(dataKeyAge)
	}
	return err
}

// Seal returns a value's envelope. A nil value stays nil, since it is a tombstone.
func (s *Sealer) Seal(value []byte) ([]byte, error) {
	if s == nil || value == nil {
		return value, nil
	}
	head, aead, err := s.use()
	if err != nil {
		return nil, err
	}
	return aead.Seal(append(make([]byte, 0, len(head)+len(value)+aead.Overhead()), head...), nil, value, head), nil
}

func (s *Sealer) use() (head []byte, _ cipher.AEAD, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.left == 0 || time.Now().After(s.expires) {
		if err := s.renew(); err != nil {
			return nil, nil, err
		}
	}
	s.left--
	return s.head, s.aead, nil
}

// Opener decrypts values.
type Opener struct {
	keys []PrivateKey

	mu     sync.Mutex
	byHead map[string]cipher.AEAD
}

// NewOpener returns an opener. With no keys, it refuses every envelope.
func NewOpener(keys []PrivateKey) *Opener {
	return &Opener{keys: keys, byHead: map[string]cipher.AEAD{}}
}

type recipient struct {
	id      keyID
	wrapped []byte
}

// Open returns what an envelope holds, and any other value as it is.
func (o *Opener) Open(value []byte) ([]byte, error) {
	rest, sealed := bytes.CutPrefix(value, []byte(magic))
	switch {
	case !sealed:
		return value, nil
	case len(rest) < 2:
		return nil, ErrDamaged
	case rest[0] != version:
		return nil, fmt.Errorf("it is encrypted end to end in format %d, which needs a newer Millrace", rest[0])
	}
	const fixed = len(keyID{}) + 2
	recipients := make([]recipient, rest[1])
	rest = rest[2:]
	for i := range recipients {
		if len(rest) < fixed {
			return nil, ErrDamaged
		}
		end := fixed + int(binary.BigEndian.Uint16(rest[fixed-2:]))
		if len(rest) < end {
			return nil, ErrDamaged
		}
		recipients[i], rest = recipient{keyID(rest), rest[fixed:end]}, rest[end:]
	}
	head := value[:len(value)-len(rest)]
	aead, err := o.dataKey(head, recipients)
	if err != nil {
		return nil, err
	}
	plain, err := aead.Open([]byte{}, nil, rest, head)
	if err != nil {
		return nil, ErrDamaged
	}
	return plain, nil
}

func (o *Opener) dataKey(head []byte, recipients []recipient) (cipher.AEAD, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if aead := o.byHead[string(head)]; aead != nil {
		return aead, nil
	}
	var ids []string
	for _, r := range recipients {
		i := slices.IndexFunc(o.keys, func(k PrivateKey) bool { return k.id == r.id })
		if i < 0 {
			ids = append(ids, hex.EncodeToString(r.id[:]))
			continue
		}
		dataKey, err := o.keys[i].unwrap(r.wrapped)
		if err != nil || len(dataKey) != dataKeyBytes {
			return nil, ErrDamaged
		}
		aead, err := newAEAD(dataKey)
		if len(o.byHead) == maxCachedKeys {
			clear(o.byHead)
		}
		o.byHead[string(head)] = aead
		return aead, err
	}
	if len(o.keys) == 0 {
		return nil, fmt.Errorf("%w, for key %s, and no private key was given", ErrNoKey, strings.Join(ids, " or "))
	}
	return nil, fmt.Errorf("%w, for key %s, which is not among the private keys given", ErrNoKey, strings.Join(ids, " or "))
}
