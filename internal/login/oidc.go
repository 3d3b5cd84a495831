package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
)

// rediscoverAfter bounds how long a key that the provider has withdrawn stays good.
const rediscoverAfter = 15 * time.Minute

// OIDCConfig names an OpenID Connect provider, and says what its claims mean. A
// claim's name may be a path with dots, such as realm_access.roles.
type OIDCConfig struct {
	Issuer, Audience string
	// UserClaim is by default "sub".
	UserClaim string
	// TenantClaim, if set, must be in every token. Otherwise users are the whole cluster's.
	TenantClaim string
	// RolesClaim, if set, is a list, or text with spaces between.
	RolesClaim string
	// RoleMap, if it is not empty, gives the roles for each value of RolesClaim, and others give none.
	RoleMap map[string][]string
}

// provider accepts the JSON web tokens that one issuer has signed.
type provider struct {
	config OIDCConfig
	client *http.Client

	mu         sync.Mutex
	verifier   *oidc.IDTokenVerifier
	discovered time.Time
}

// NewOIDC returns an Authenticator that reaches its provider through transport. It
// first does so for the first token, so a node starts while the provider is down.
func NewOIDC(config OIDCConfig, transport http.RoundTripper, logger *slog.Logger) Authenticator {
	return &provider{config: config, client: &http.Client{Transport: &documents{transport: transport, logger: logger}}}
}

func (p *provider) Authenticate(ctx context.Context, c Credentials) (Identity, error) {
	if strings.Count(c.Token.Reveal(), ".") != 2 {
		return Identity{}, ErrUnrecognized
	}
	verifier, err := p.discover()
	if err != nil {
		return Identity{}, fmt.Errorf("%w: the OIDC provider: %w", ErrUnavailable, err)
	}
	token, err := verifier.Verify(ctx, c.Token.Reveal())
	if errors.As(err, new(*oidc.TokenExpiredError)) {
		return Identity{}, ErrExpired
	} else if err != nil {
		return Identity{}, err
	}
	var claims map[string]any
	if err := token.Claims(&claims); err != nil {
		return Identity{}, err
	}
	return p.identify(claims, token.Expiry)
}

func (p *provider) discover() (*oidc.IDTokenVerifier, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.verifier != nil && time.Since(p.discovered) < rediscoverAfter {
		return p.verifier, nil
	}
	found, err := oidc.NewProvider(oidc.ClientContext(context.Background(), p.client), p.config.Issuer)
	if err != nil {
		return nil, err
	}
	var where struct {
		Keys string `json:"jwks_uri"`
	}
	if err := found.Claims(&where); err != nil {
		return nil, err
	}
	// The verifier would report keys that cannot be fetched as a bad token.
	keys, err := p.client.Get(where.Keys)
	if err != nil {
		return nil, err
	}
	keys.Body.Close()
	p.verifier, p.discovered = found.Verifier(&oidc.Config{ClientID: p.config.Audience}), time.Now()
	return p.verifier, nil
}

// slashes keeps a subject such as "acme/ann" from passing for a tenant's user.
var slashes = strings.NewReplacer("%", "%25", "/", "%2F")

func (p *provider) identify(claims map[string]any, expires time.Time) (Identity, error) {
	userClaim := cmp.Or(p.config.UserClaim, "sub")
	name, _ := claim(claims, userClaim).(string)
	tenant, _ := claim(claims, p.config.TenantClaim).(string)
	switch {
	case name == "":
		return Identity{}, fmt.Errorf("the token has no text in the claim %s", userClaim)
	case tenant == "" && p.config.TenantClaim != "":
		return Identity{}, fmt.Errorf("the token has no text in the claim %s", p.config.TenantClaim)
	case userClaim == "email" && (claims["email_verified"] == false || claims["email_verified"] == "false"):
		return Identity{}, errors.New("the token's email address is not verified")
	}
	identity := Identity{Tenant: tenant, Name: slashes.Replace(name), Expires: expires, method: OIDC}
	for _, value := range listOf(claim(claims, p.config.RolesClaim)) {
		if len(p.config.RoleMap) == 0 {
			identity.Roles = append(identity.Roles, value)
		}
		identity.Roles = append(identity.Roles, p.config.RoleMap[value]...)
	}
	return identity, nil
}

// claim tries the whole name first, since some are URLs.
func claim(claims map[string]any, name string) any {
	if name == "" {
		return nil
	}
	if value, ok := claims[name]; ok {
		return value
	}
	outer, rest, _ := strings.Cut(name, ".")
	inner, _ := claims[outer].(map[string]any)
	return claim(inner, rest)
}

func listOf(value any) (list []string) {
	switch value := value.(type) {
	case string:
		return strings.Fields(value)
	case []any:
		for _, item := range value {
			if text, ok := item.(string); ok {
				list = append(list, text)
			}
		}
	}
	return list
}
