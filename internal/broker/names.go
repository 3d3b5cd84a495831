package broker

import (
	"fmt"
	"strings"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
)

const (
	// DefaultNamespace is the namespace of a client that selects none.
	DefaultNamespace = "public/default"
	// DefaultTenant is its tenant. Both always exist.
	DefaultTenant = "public"
	// MaxNameBytes bounds a topic's short name, and each half of a namespace.
	MaxNameBytes = 249
)

// CheckName applies Kafka's rules to a topic's short name.
func CheckName(name string) error {
	switch {
	case name == "":
		return fmt.Errorf("%w: it is empty", ErrInvalidName)
	case name == "." || name == "..":
		return fmt.Errorf("%w: %q is reserved", ErrInvalidName, name)
	case len(name) > MaxNameBytes:
		return fmt.Errorf("%w: it has %d bytes, and the limit is %d", ErrInvalidName, len(name), MaxNameBytes)
	}
	for _, r := range name {
		if legal := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '.' || r == '_' || r == '-'; !legal {
			return fmt.Errorf("%w: %q contains %q; use ASCII letters, digits, '.', '_' and '-'", ErrInvalidName, name, r)
		}
	}
	return nil
}

// CheckNamespace requires the form tenant/namespace.
func CheckNamespace(namespace string) error {
	if tenant, rest, _ := strings.Cut(namespace, "/"); CheckName(tenant) != nil || CheckName(rest) != nil {
		return fmt.Errorf("%w: a namespace is two names such as %s, not %.100q", ErrInvalidName, DefaultNamespace, namespace)
	}
	return nil
}

func fullName(namespace, name string) (string, error) {
	if err := CheckNamespace(namespace); err != nil {
		return "", err
	}
	if err := CheckName(name); err != nil {
		return "", err
	}
	return namespace + "/" + name, nil
}

// ShortName returns a topic's name within its namespace.
func ShortName(topic *catalog.Topic) string { return topic.ShortName() }

// isHere reports whether a topic that was found by its id is in the caller's namespace.
// None is for a user whom a listener has put in another tenant's, or the ids would
// tell that user what exists there.
func (c *Caller) isHere(topic *catalog.Topic) bool {
	return topic.Internal() || namespaceOf(topic) == c.namespace && access.Within(c.namespace, c.principal.Tenant)
}

func namespaceOf(topic *catalog.Topic) string {
	return topic.Name[:strings.LastIndexByte(topic.Name, '/')]
}
