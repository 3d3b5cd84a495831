package login

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/secret"
)

var errWrongPassword = errors.New("wrong password")

// storedUsers is the Authenticator of the catalog's users.
type storedUsers struct{ *Service }

func (s storedUsers) Authenticate(ctx context.Context, c Credentials) (Identity, error) {
	switch {
	case len(c.Certificates) > 0:
		user := s.catalog.Users.Get(c.Certificates[0].Subject.CommonName)
		if !user.Exists() {
			return Identity{}, ErrUnrecognized
		}
		return identityOf(user.Value, Certificate, userCredential(user.Value)), nil
	case !c.Token.IsZero():
		return s.byToken(c.Token)
	}
	return s.byPassword(ctx, c.User, c.Password)
}

func (s storedUsers) byPassword(ctx context.Context, name string, password secret.Secret) (Identity, error) {
	user, mechanism := s.catalog.Users.Get(name).Value, ScramSHA256
	if _, has := user.Credentials.Passwords[ScramSHA512]; has && len(user.Credentials.Passwords) == 1 {
		mechanism = ScramSHA512
	}
	stored, genuine := s.passwordOf(user, name, mechanism)
	select {
	case s.hashing <- struct{}{}:
		defer func() { <-s.hashing }()
	case <-ctx.Done():
		return Identity{}, ctx.Err()
	}
	given, err := hashPassword(mechanism, password, stored.Salt, stored.Iterations)
	switch {
	case err != nil:
		return Identity{}, err
	case !genuine:
		return Identity{}, ErrUnrecognized
	case !hmac.Equal(given.StoredKey, stored.StoredKey):
		return Identity{}, errWrongPassword
	}
	return identityOf(user, Password, passwordCredential(stored)), nil
}

func (s storedUsers) byToken(text secret.Secret) (Identity, error) {
	token, ours := parseToken(text)
	if !ours {
		return Identity{}, ErrUnrecognized
	}
	user := s.catalog.Users.Get(token.user).Value
	for _, stored := range user.Credentials.Tokens {
		if stored.ID == token.id && hmac.Equal(stored.Hash, hashRandom(token.id, token.random)) {
			identity := identityOf(user, APIToken, tokenCredential(stored))
			identity.Expires = stored.Expires
			return identity, nil
		}
	}
	return Identity{}, errors.New("the API token is wrong, or was revoked")
}

func identityOf(user catalog.User, method Method, credential string) Identity {
	return Identity{Tenant: user.Tenant, Name: user.Name, Home: user.Home, method: method, credential: credential}
}

// These name a credential, so that its replacement or removal can be noticed.

func userCredential(u catalog.User) string   { return "user " + u.Credentials.ID }
func tokenCredential(t catalog.Token) string { return "token " + t.ID }
func passwordCredential(p catalog.Password) string {
	sum := sha256.Sum256(p.StoredKey)
	return "password " + base64.RawStdEncoding.EncodeToString(sum[:12])
}

// holds reports whether a user, who may be the zero one, still has a credential.
func holds(user catalog.User, credential string) bool {
	for _, password := range user.Credentials.Passwords {
		if passwordCredential(password) == credential {
			return true
		}
	}
	return user.Name != "" && (userCredential(user) == credential ||
		slices.ContainsFunc(user.Credentials.Tokens, func(t catalog.Token) bool { return tokenCredential(t) == credential }))
}

// tokenPrefix lets a scanner for leaked secrets recognize an API token.
const tokenPrefix = "mlr_"

var tokenEncoding = base32.StdEncoding.WithPadding(base32.NoPadding)

// apiToken is written mlr_USER_ID_RANDOM. It names its user, so it needs no index.
type apiToken struct{ user, id, random string }

func (t apiToken) text() secret.Secret {
	return secret.New(fmt.Sprintf("%s%s_%s_%s", tokenPrefix, tokenEncoding.EncodeToString([]byte(t.user)), t.id, t.random))
}

// parseToken reports whether text is meant as an API token, even a damaged one,
// which must not be shown to other Authenticators.
func parseToken(text secret.Secret) (token apiToken, ours bool) {
	rest, ours := strings.CutPrefix(text.Reveal(), tokenPrefix)
	if parts := strings.SplitN(rest, "_", 3); ours && len(parts) == 3 {
		if user, err := tokenEncoding.DecodeString(parts[0]); err == nil {
			token = apiToken{string(user), parts[1], parts[2]}
		}
	}
	return token, ours
}

// hashRandom needs no stretching, since what it hashes has 128 random bits.
func hashRandom(salt, random string) []byte {
	return keyedHash(sha256.New, []byte(salt), random)
}

func newID() string { return strings.ToLower(rand.Text()[:16]) }

func randomBytes(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b) // It cannot fail.
	return b
}
