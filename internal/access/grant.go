package access

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Any, as a grant's name, an ACL's user or an ACL's host, matches them all.
const Any = "*"

// Grant allows or denies one action.
type Grant struct {
	Deny   bool   `json:"deny,omitempty"`
	Action Action `json:"action"`
	Kind   Kind   `json:"kind"`
	// Name is empty unless the kind is Named.
	Name string `json:"name,omitempty"`
	// Prefix makes Name match every name that it begins.
	Prefix bool `json:"prefix,omitempty"`
}

// ACL gives a Grant to a user, or to the holders of a role, within a scope.
type ACL struct {
	Scope string `json:"scope,omitempty"`
	// Subject is User:FULLNAME, User:* or Role:FULLNAME.
	Subject string `json:"subject"`
	// Host is Any, or the address or network that the client must come from.
	Host string `json:"host"`
	Grant
}

// The beginnings of an ACL's Subject.
const UserSubject, RoleSubject = "User:", "Role:"

// ID is the same for equal ACLs, and differs otherwise.
func (a ACL) ID() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %t %q %q %q %t", a.Scope, a.Subject, a.Host, a.Deny, a.Action, a.Kind, a.Name, a.Prefix))
	return hex.EncodeToString(sum[:16])
}

// ErrInvalid refuses a grant, an ACL or a role.
var ErrInvalid = errors.New("invalid grant")

// MaxNameBytes bounds the name in a grant, and an ACL's subject.
const MaxNameBytes = 512

// Check refuses a grant that could never apply within a scope.
func (g Grant) Check(scope string) error {
	switch {
	case g.Action.bits() == 0:
		return fmt.Errorf("%w: the action is all or one of %v, not %.40q", ErrInvalid, Actions, g.Action)
	case !slices.Contains(Kinds, g.Kind):
		return fmt.Errorf("%w: the kind is one of %v, not %.40q", ErrInvalid, Kinds, g.Kind)
	case g.Kind.Named() && !printable(g.Name):
		return fmt.Errorf("%w: a %s needs a name of 1 to %d bytes of printable text, or * for all", ErrInvalid, g.Kind, MaxNameBytes)
	case !g.Kind.Named() && (g.Name != "" || g.Prefix):
		return fmt.Errorf("%w: a grant on the %s takes no name, since its scope says which", ErrInvalid, g.Kind)
	case (g.Kind == Cluster || g.Kind == Audit) && scope != "", g.Kind == Tenant && strings.Contains(scope, "/"):
		return fmt.Errorf("%w: a right on the %s cannot be given within %s", ErrInvalid, g.Kind, scope)
	}
	return nil
}

func printable(name string) bool {
	return name != "" && len(name) <= MaxNameBytes && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

// Check refuses an ACL that could never apply.
func (a ACL) Check() error {
	kind, name, _ := strings.Cut(a.Subject, ":")
	tenant, short := SplitName(name)
	switch _, badHost := parseHost(a.Host); {
	case kind+":" != UserSubject && kind+":" != RoleSubject, !printable(name), short == "", name[0] == '/':
		return fmt.Errorf("%w: the subject is User:NAME, User:* or Role:NAME, not %.100q", ErrInvalid, a.Subject)
	case tenant != "" && tenant != TenantOf(a.Scope):
		return fmt.Errorf("%w: %s can be given rights only within the tenant %s", ErrInvalid, a.Subject, tenant)
	case badHost != nil:
		return fmt.Errorf("%w: the host is *, an IP address or a network such as 10.0.0.0/8, not %.100q", ErrInvalid, a.Host)
	}
	return a.Grant.Check(a.Scope)
}

// parseHost returns a prefix that is not valid for Any.
func parseHost(host string) (netip.Prefix, error) {
	if host == Any {
		return netip.Prefix{}, nil
	}
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Unmap().Prefix(address.Unmap().BitLen())
	}
	return netip.ParsePrefix(host)
}

// String gives the grant as "allow read topic orders", with * after a prefix.
func (g Grant) String() string {
	effect, name := "allow", g.Name
	if g.Deny {
		effect = "deny"
	}
	if g.Prefix {
		name += "*"
	}
	return strings.TrimSpace(fmt.Sprintf("%s %s %s %s", effect, g.Action, g.Kind, name))
}
