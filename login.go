package millrace

import "github.com/millrace-io/millrace/internal/login"

// Authenticator adds a way to log in, for every protocol. It has one method:
//
//	Authenticate(context.Context, Credentials) (Identity, error)
//
// Stored users are tried first, then each of Config.Authenticators, then OIDC, until
// one returns anything but ErrUnrecognized. A client is never shown the error, but
// the audit topic is, so it must hold no secret. The server throttles failures, and
// remembers a success with a password or token for a minute. SCRAM reaches no
// Authenticator, since it sends no password.
type Authenticator = login.Authenticator

// Credentials is what a client gave: a User and a Password, a Token, or Certificates
// that TLS has verified. Address is the client's. Password and Token print as
// "[secret]", and have the methods IsZero and Reveal.
type Credentials = login.Credentials

// Identity is who Credentials belong to: a Name, and optionally a Tenant that exists,
// a Home namespace and Roles. Its connections are closed at Expires, or when the
// context Lifetime ends, if either is set.
type Identity = login.Identity

// OIDC names an OpenID Connect provider by its Issuer and Audience. UserClaim,
// TenantClaim, RolesClaim and RoleMap are as the flags in docs/configuration.md.
type OIDC = login.OIDCConfig

var (
	// ErrUnrecognized is how an Authenticator leaves credentials to the next.
	ErrUnrecognized = login.ErrUnrecognized
	// ErrUnavailable is what an Authenticator wraps when it cannot tell, so that
	// clients try again, and the attempt is not counted as a guess.
	ErrUnavailable = login.ErrUnavailable
)
