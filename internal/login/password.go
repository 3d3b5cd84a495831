package login

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"fmt"
	"hash"
	"strings"

	"github.com/xdg-go/scram"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/secret"
)

const (
	// Kafka allows these. A SCRAM client pays for them on each connection.
	minIterations, iterations, maxIterations = 4096, 8192, 16384

	saltBytes, maxSaltBytes = 24, 256
	maxPasswordBytes        = 1024
)

var scramHashes = map[string]scram.HashGeneratorFcn{ScramSHA256: scram.SHA256, ScramSHA512: scram.SHA512}

// hashPassword takes a password's bytes as they are, without SASLprep, as Kafka does.
func hashPassword(mechanism string, password secret.Secret, salt []byte, iterations int) (catalog.Password, error) {
	h := scramHashes[mechanism]
	salted, err := pbkdf2.Key(h, password.Reveal(), salt, iterations, h().Size())
	return keysOf(mechanism, salted, salt, iterations), err
}

// keysOf follows RFC 5802, section 3. The salted password is enough to log in, and so is not kept.
func keysOf(mechanism string, salted, salt []byte, iterations int) catalog.Password {
	h := scramHashes[mechanism]
	stored := h()
	stored.Write(keyedHash(h, salted, "Client Key"))
	return catalog.Password{Salt: salt, Iterations: iterations, StoredKey: stored.Sum(nil), ServerKey: keyedHash(h, salted, "Server Key")}
}

func keyedHash(h func() hash.Hash, key []byte, text string) []byte {
	mac := hmac.New(h, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// newPasswords hashes a password for every mechanism.
func newPasswords(password secret.Secret) (passwords map[string]catalog.Password, err error) {
	if text := password.Reveal(); text == "" || len(text) > maxPasswordBytes || strings.ContainsRune(text, 0) {
		return nil, fmt.Errorf("%w: a password has 1 to %d bytes, and no NUL", ErrInvalid, maxPasswordBytes)
	}
	passwords = map[string]catalog.Password{}
	for mechanism := range scramHashes {
		if passwords[mechanism], err = hashPassword(mechanism, password, randomBytes(saltBytes), iterations); err != nil {
			return nil, err
		}
	}
	return passwords, nil
}

// passwordOf returns the user's password for a mechanism, or else a decoy that
// nothing matches and that looks the same each time, on every node.
func (s *Service) passwordOf(user catalog.User, name, mechanism string) (password catalog.Password, genuine bool) {
	salt := keyedHash(sha256.New, s.catalog.Decoy.Get(catalog.Only).Value.Key, mechanism+" "+name)[:saltBytes]
	decoy := keysOf(mechanism, randomBytes(saltBytes), salt, iterations)
	if password, genuine = user.Credentials.Passwords[mechanism]; genuine {
		return password, true
	}
	return decoy, false
}
