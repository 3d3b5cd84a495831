package logins_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/certs"
	"github.com/millrace-io/millrace/internal/certs/certstest"
	"github.com/millrace-io/millrace/internal/secret"
	"github.com/millrace-io/millrace/test/internal/proc"
)

// startProvider runs oauth2-proxy's OpenID Connect server, over TLS on loopback.
func startProvider(t *testing.T, authority *certstest.Authority, middleware ...func(http.Handler) http.Handler) *mockoidc.MockOIDC {
	config := must(certs.Open(authority.Issue(t, "provider"), nil)).Server(tls.NoClientCert)
	provider := must(mockoidc.NewServer(nil))
	for _, m := range middleware {
		if err := provider.AddMiddleware(m); err != nil {
			t.Fatal(err)
		}
	}
	if err := provider.Start(tls.NewListener(must(net.Listen("tcp", "127.0.0.1:0")), config), config); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { provider.Server.Close() })
	must(provider.Keypair.KeyID()) // It is worked out on first use, without a lock.
	return provider
}

// employee is an account at the provider.
type employee struct {
	*mockoidc.MockUser
	groups []string
}

func (e employee) Claims(_ []string, base *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	return struct {
		*mockoidc.IDTokenClaims
		Org   string              `json:"org"`
		Realm map[string][]string `json:"realm"`
	}{base, "acme", map[string][]string{"groups": e.groups}}, nil
}

// signIn gets a token by the authorization code flow.
func (r rig) signIn(subject string, groups ...string) string {
	p, client := r.provider, r.httpClient()
	p.QueueUser(employee{&mockoidc.MockUser{Subject: subject}, groups})
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	redirect, err := client.Get(p.AuthorizationEndpoint() + "?" + url.Values{
		"client_id": {p.ClientID}, "response_type": {"code"}, "scope": {"openid"}, "state": {"s"}, "redirect_uri": {"http://127.0.0.1/unused"},
	}.Encode())
	must(0, err)
	defer redirect.Body.Close()
	granted, err := client.PostForm(p.TokenEndpoint(), url.Values{
		"client_id": {p.ClientID}, "client_secret": {p.ClientSecret}, "grant_type": {"authorization_code"}, "code": {must(redirect.Location()).Query().Get("code")},
	})
	must(0, err)
	defer granted.Body.Close()
	var tokens struct {
		ID string `json:"id_token"`
	}
	if err := json.NewDecoder(granted.Body).Decode(&tokens); err != nil || tokens.ID == "" {
		r.t.Fatalf("the provider gave no token: %v", err)
	}
	r.secret(tokens.ID[strings.LastIndex(tokens.ID, "."):])
	return tokens.ID
}

// claims are those of a good token, but for the changes.
func (r rig) claims(changes jwt.MapClaims) jwt.MapClaims {
	claims := jwt.MapClaims{"iss": r.provider.Issuer(), "aud": r.provider.ClientID, "sub": "bob", "org": "acme", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	return claims
}

func (r rig) signed(changes jwt.MapClaims) string {
	return must(r.provider.Keypair.SignJWT(r.claims(changes)))
}

func testOIDCClaims(t *testing.T, r rig) {
	token := r.signIn("repo:shop/main", "eng", "admin")
	got := parse[api.Session](r.want(200, bearer(token), "GET", "/v1/session", nil)).User
	if got.Name != "acme/repo:shop%2Fmain" || got.Namespace != "acme/default" || !slices.Equal(got.Roles, []string{"writer", "reader"}) || got.Method != "oidc" {
		t.Errorf("got %+v", got)
	}
	r.produce("acme/default", kgo.SASL(oauth.Auth{Token: token}.AsMechanism()))
	r.want(403, bearer(token), "GET", topicsPath, nil)
	r.want(403, bearer(token), "GET", "/v1/users", nil)

	// A subject gets nothing of a stored user with its name.
	r.newUser("acme/namesake", "admin")
	r.want(403, bearer(r.signIn("namesake")), "POST", "/v1/users/namesake/tokens", api.NewToken{})

	w := r.wire()
	w.plain("token", r.signed(jwt.MapClaims{"exp": time.Now().Add(shortLife).Unix()}))
	w.isServed().isClosed()
}

func testOIDCRefusals(t *testing.T, r rig) {
	good := r.signed(nil)
	r.want(200, bearer(good), "GET", "/v1/server", nil)
	sign := func(method jwt.SigningMethod, key any) string {
		token := jwt.NewWithClaims(method, r.claims(nil))
		token.Header["kid"] = must(r.provider.Keypair.KeyID())
		return must(token.SignedString(key))
	}
	altered := r.signed(jwt.MapClaims{"sub": "eve"})
	for what, token := range map[string]string{
		"expired":                    r.signed(jwt.MapClaims{"exp": time.Now().Add(-time.Second).Unix()}),
		"without an expiry":          r.signed(jwt.MapClaims{"exp": nil}),
		"not yet valid":              r.signed(jwt.MapClaims{"nbf": time.Now().Add(10 * time.Minute).Unix()}),
		"for another audience":       r.signed(jwt.MapClaims{"aud": "another"}),
		"for no audience":            r.signed(jwt.MapClaims{"aud": nil}),
		"from another issuer":        r.signed(jwt.MapClaims{"iss": "https://127.0.0.1:1/another"}),
		"without a tenant":           r.signed(jwt.MapClaims{"org": nil}),
		"of an unknown tenant":       r.signed(jwt.MapClaims{"org": "nowhere"}),
		"unsigned":                   sign(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType),
		"signed by another key":      sign(jwt.SigningMethodRS256, must(rsa.GenerateKey(rand.Reader, 1024))),
		"signed with the public key": sign(jwt.SigningMethodHS256, must(x509.MarshalPKIXPublicKey(r.provider.Keypair.PublicKey))),
		"altered":                    altered[:strings.LastIndex(altered, ".")] + good[strings.LastIndex(good, "."):],
	} {
		from := r.rig(t) // so that the failures are not slowed
		from.want(401, bearer(token), "GET", "/v1/server", nil)
		_, err := from.kafka(kgo.SASL(oauth.Auth{Token: token}.AsMechanism())).SeedBrokers()[0].Request(t.Context(), kmsg.NewPtrMetadataRequest())
		if !errors.Is(err, kerr.SaslAuthenticationFailed) || !strings.Contains(err.Error(), "invalid_token") {
			t.Errorf("a token %s: got %v", what, err)
		}
	}
}

func TestOIDCOutlastsAnOutageAndFollowsNewKeys(t *testing.T) {
	t.Parallel()
	// keys is nil while the provider is down.
	var keys atomic.Pointer[mockoidc.Keypair]
	authority := certstest.New(t)
	provider := startProvider(t, authority, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch current := keys.Load(); {
			case current == nil:
				w.WriteHeader(http.StatusServiceUnavailable)
			case r.URL.Path == mockoidc.JWKSEndpoint:
				_, _ = w.Write(must(current.JWKS()))
			default:
				next.ServeHTTP(w, r)
			}
		})
	})
	n := proc.NewNode(t, "--auth", "--oidc-issuer", provider.Issuer(), "--oidc-audience", "millrace", "--oidc-ca", authority.File).Start()
	logIn := func(signer *mockoidc.Keypair) error {
		// A token that is new each time cannot have been remembered.
		token := must(signer.SignJWT(jwt.MapClaims{"iss": provider.Issuer(), "aud": "millrace", "sub": rand.Text(), "exp": time.Now().Add(time.Hour).Unix()}))
		login := api.Login{Token: func(context.Context) (secret.Secret, error) { return secret.New(token), nil }}
		_, err := must(api.NewClientAs(n.HTTP, "public/default", login)).Session(t.Context())
		return err
	}
	first, second := provider.Keypair, must(mockoidc.RandomKeypair(2048))
	must(second.KeyID())
	if err := logIn(first); !api.HasCode(err, api.Unavailable) {
		t.Fatalf("before the provider has answered, got %v", err)
	}
	for _, current := range []*mockoidc.Keypair{first, second} {
		keys.Store(current)
		proc.Eventually(t, func() error { return logIn(current) })
	}
	keys.Store(nil)
	if err := logIn(first); !api.HasCode(err, api.Unauthenticated) {
		t.Errorf("with a withdrawn key, got %v", err)
	}
	if err := logIn(second); err != nil {
		t.Errorf("while the provider is down, got %v", err)
	}
}
