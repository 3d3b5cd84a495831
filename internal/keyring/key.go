package keyring

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/millrace-io/millrace/internal/catalog"
)

const (
	keyBytes                                 = 32
	tagBytes, nonceBytes, saltBytes, idBytes = 16, 12, 12, 4

	// Overhead is how much longer a ciphertext is than its plaintext.
	Overhead = tagBytes + nonceBytes + saltBytes + idBytes

	// A subkey is replaced after subkeyBytes, of which each message counts for at
	// least messageBytes. It thus encrypts at most 2^24 messages, and the chance
	// that two have the same random nonce is 2^-49.
	subkeyBytes, messageBytes = 1 << 36, 1 << 12
	maxCachedSubkeys          = 64
)

// ErrAltered means that a ciphertext is not one that was made for its place.
var ErrAltered = errors.New("encrypted data fails authentication: it was altered or moved")

// Key is a data key. It never encrypts anything itself: each process derives
// subkeys from it with random salts, so no nonce needs coordinating or storing,
// and no amount of data wears the key out. It is safe for concurrent use.
type Key struct {
	id      catalog.KeyID
	secret  []byte
	writing atomic.Pointer[subkey]

	mu      sync.RWMutex
	reading map[[saltBytes]byte]cipher.AEAD
}

type subkey struct {
	cipher.AEAD
	salt      [saltBytes]byte
	usedBytes atomic.Int64
}

func newKey(id catalog.KeyID, secret []byte) *Key {
	return &Key{id: id, secret: secret, reading: map[[saltBytes]byte]cipher.AEAD{}}
}

// must is for calls that fail only when given a wrong size.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (k *Key) derive(salt [saltBytes]byte) cipher.AEAD {
	return must(cipher.NewGCM(must(aes.NewCipher(must(hkdf.Key(sha256.New, k.secret, salt[:], "millrace data 1", keyBytes))))))
}

func (k *Key) subkeyFor(sizeBytes int) *subkey {
	for {
		s := k.writing.Load()
		if s != nil && s.usedBytes.Add(int64(max(sizeBytes, messageBytes))) <= subkeyBytes {
			return s
		}
		next := new(subkey)
		rand.Read(next.salt[:])
		next.AEAD = k.derive(next.salt)
		k.writing.CompareAndSwap(s, next)
	}
}

// Encrypt appends plaintext's ciphertext to dst. place says where it belongs, and
// must be given again to decrypt it. Neither may overlap dst's spare capacity.
func (k *Key) Encrypt(dst, plaintext, place []byte) []byte {
	s, end := k.subkeyFor(len(plaintext)), len(dst)+len(plaintext)+Overhead
	out := slices.Grow(dst, end-len(dst))[:end]
	trailer := out[end-Overhead+tagBytes:]
	rand.Read(trailer[:nonceBytes])
	copy(trailer[nonceBytes:], s.salt[:])
	binary.LittleEndian.PutUint32(trailer[nonceBytes+saltBytes:], uint32(k.id))
	s.Seal(out[:len(dst)], trailer[:nonceBytes], plaintext, place)
	return out
}

// IDOf returns the key that a ciphertext names, or 0 if it is too short to be one.
func IDOf(ciphertext []byte) catalog.KeyID {
	if len(ciphertext) < Overhead {
		return 0
	}
	return catalog.KeyID(binary.LittleEndian.Uint32(ciphertext[len(ciphertext)-idBytes:]))
}

func (k *Key) decrypt(dst, ciphertext, place []byte) ([]byte, error) {
	n := len(ciphertext) - Overhead + tagBytes
	nonce, salt := ciphertext[n:n+nonceBytes], [saltBytes]byte(ciphertext[n+nonceBytes:])
	k.mu.RLock()
	aead := k.reading[salt]
	k.mu.RUnlock()
	if aead == nil {
		aead = k.derive(salt)
		k.mu.Lock()
		if len(k.reading) == maxCachedSubkeys {
			clear(k.reading)
		}
		k.reading[salt] = aead
		k.mu.Unlock()
	}
	plaintext, err := aead.Open(dst, nonce, ciphertext[:n], place)
	if err != nil {
		return nil, ErrAltered
	}
	return plaintext, nil
}
