package access

import (
	"net/netip"
	"strings"
)

// Principal is who is calling. The zero value is nobody, and may do nothing.
type Principal struct {
	// Tenant is empty for a user of the whole cluster.
	Tenant string
	Name   string
	// Home is the namespace of a client that selects none.
	Home string
	// Roles are those that the login itself carries, such as a token's claims.
	// A user record's roles do not belong here: they are read at each check, so
	// that a change reaches open connections.
	Roles []string
	// External marks a name that another system vouched for. It does not get the
	// roles of a user record that happens to share it.
	External bool
	// Address is the client's, if it has one.
	Address netip.Addr

	unrestricted bool
}

// Anonymous returns everyone's principal on a server that requires no login.
// It may do anything.
func Anonymous(address netip.Addr) Principal {
	return Principal{Name: "anonymous", Address: address, unrestricted: true}
}

// Unrestricted reports whether p came from Anonymous.
func (p Principal) Unrestricted() bool { return p.unrestricted }

// Nobody reports whether p has not logged in.
func (p Principal) Nobody() bool { return p.Name == "" }

// FullName returns name, or tenant/name.
func (p Principal) FullName() string { return FullName(p.Tenant, p.Name) }

// FullName joins a user's or a role's name to its tenant, if it has one.
func FullName(tenant, name string) string {
	if tenant == "" {
		return name
	}
	return tenant + "/" + name
}

// SplitName undoes FullName.
func SplitName(full string) (tenant, name string) {
	if tenant, name, ok := strings.Cut(full, "/"); ok {
		return tenant, name
	}
	return "", full
}
