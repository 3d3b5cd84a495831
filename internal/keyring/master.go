package keyring

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/secret"
)

// minDistinctBytes is missed by 32 random bytes less than once in 2^60.
const minDistinctBytes = 14

// Master is a master key. It only wraps data keys.
type Master struct {
	// ID tells nothing of the key, and may be shown.
	ID      string
	wrapper cipher.AEAD
}

// ReadMasters reads a file of master keys.
func ReadMasters(path string) ([]Master, error) {
	text, err := secret.Read(path)
	if err != nil {
		return nil, fmt.Errorf("--master-key-file: %w", err)
	}
	masters, err := ParseMasters(text)
	if err != nil {
		return nil, fmt.Errorf("--master-key-file %s: %w; make a key with 'openssl rand -base64 32'", path, err)
	}
	return masters, nil
}

// ParseMasters reads one key a line, the preferred one first.
func ParseMasters(text secret.Secret) (masters []Master, _ error) {
	for i, line := range strings.Split(text.Reveal(), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		key, err := hex.DecodeString(line)
		if err != nil {
			key, err = base64.StdEncoding.DecodeString(line)
		}
		if err != nil || len(key) != keyBytes {
			return nil, fmt.Errorf("line %d is not %d bytes in base64 or hex", i+1, keyBytes)
		}
		if len(slices.Compact(slices.Sorted(slices.Values(key)))) < minDistinctBytes {
			return nil, fmt.Errorf("line %d is not a random key", i+1)
		}
		masters = append(masters, Master{
			ID:      hex.EncodeToString(must(hkdf.Key(sha256.New, key, nil, "millrace master id 1", 8))),
			wrapper: must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(must(hkdf.Key(sha256.New, key, nil, "millrace wrap 1", keyBytes)))))),
		})
	}
	if len(masters) == 0 {
		return nil, errors.New("it holds no key")
	}
	return masters, nil
}

func idsOf(masters []Master) (ids []string) {
	for _, m := range masters {
		ids = append(ids, m.ID)
	}
	return ids
}

// label keeps one tenant's wrapped key from being passed off as another's.
func label(record catalog.Key) []byte { return fmt.Appendf(nil, "%d/%s", record.ID, record.Tenant) }

func (m Master) wrap(record catalog.Key, key []byte) catalog.Key {
	record.Master, record.Wrapped = m.ID, m.wrapper.Seal(nil, nil, key, label(record))
	return record
}

func (m Master) unwrap(record catalog.Key) ([]byte, error) {
	key, err := m.wrapper.Open(nil, nil, record.Wrapped, label(record))
	if err != nil {
		return nil, fmt.Errorf("the record of key %d: %w", record.ID, ErrAltered)
	}
	return key, nil
}
