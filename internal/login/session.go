package login

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
	"github.com/millrace-io/millrace/internal/secret"
)

const (
	sessionLength = 12 * time.Hour
	// A user's session past maxUserSessions replaces the oldest, if that is older
	// than minSessionAge. This also bounds what a user can make etcd write.
	maxUserSessions = 32
	minSessionAge   = time.Minute
	// The tenants together have maxSessions, and the cluster's own users as many
	// again, so that no tenant can keep the administrators out.
	maxTenantSessions, maxSessions = 1000, 10_000
	// maxSwept is how many expired sessions go with each new one.
	maxSwept = 32
)

// BeginSession returns a key that stands for a login on any node, until the login
// ends, EndSession is called or twelve hours have passed. It needs a quorum.
func (s *Service) BeginSession(ctx context.Context, l *Login) (key secret.Secret, _ *Login, err error) {
	now, random, p := time.Now(), rand.Text(), l.Principal
	session := catalog.Session{
		ID: newID(), Created: now, Expires: earlier(l.Expires, now.Add(sessionLength)),
		Tenant: p.Tenant, Name: p.Name, Home: p.Home, Roles: p.Roles,
		Method: string(l.Method), Credential: l.credential, Local: l.lifetime != nil,
	}
	session.Hash = hashRandom(session.ID, random)
	ops, err := s.makeRoom(session)
	if err != nil {
		return key, nil, err
	}
	if _, err := s.catalog.Commit(ctx, nil, append(ops, s.catalog.Sessions.Put(session))...); err != nil {
		return key, nil, fmt.Errorf("%w: store the session: %w", ErrUnavailable, err)
	}
	if session.Local {
		s.mu.Lock()
		maps.DeleteFunc(s.lifetimes, func(id string, _ context.Context) bool { return !s.catalog.Sessions.Get(id).Exists() })
		s.lifetimes[session.ID] = l.lifetime
		s.mu.Unlock()
	}
	begun := *l
	begun.session, begun.Expires = session.ID, session.Expires
	return secret.New(session.ID + "." + random), &begun, nil
}

// makeRoom returns the deletions that go with a new session.
func (s *Service) makeRoom(next catalog.Session) (ops []meta.Op, err error) {
	var own []catalog.Session
	inTenant, inAllTenants := 0, 0
	for _, row := range s.catalog.Sessions.All() {
		switch session := row.Value; {
		case session.Expires.After(next.Created):
			if session.Tenant != "" {
				inAllTenants++
			}
			if session.Tenant != next.Tenant {
				continue
			}
			if inTenant++; session.Name == next.Name {
				own = append(own, session)
			}
		case len(ops) < maxSwept:
			ops = append(ops, s.catalog.Sessions.Delete(session.ID))
		}
	}
	if len(own) >= maxUserSessions {
		oldest := slices.MinFunc(own, func(a, b catalog.Session) int { return a.Created.Compare(b.Created) })
		if next.Created.Sub(oldest.Created) < minSessionAge {
			return nil, ErrThrottled
		}
		return append(ops, s.catalog.Sessions.Delete(oldest.ID)), nil
	}
	switch {
	case next.Tenant != "" && inTenant >= maxTenantSessions:
		return nil, fmt.Errorf("%w: the tenant has its limit of %d browser sessions", ErrLimit, maxTenantSessions)
	case next.Tenant != "" && inAllTenants >= maxSessions, inTenant >= maxSessions:
		return nil, fmt.Errorf("%w: the cluster has its limit of %d browser sessions", ErrLimit, maxSessions)
	}
	return ops, nil
}

// Session returns the login that a key stands for. A key that is stale is not
// audited, since browsers send those with no ill will and none can be guessed.
func (s *Service) Session(ctx context.Context, peer *Peer, key secret.Secret) (*Login, error) {
	id, random, _ := strings.Cut(key.Reveal(), ".")
	session, err := caughtUp(ctx, s, func() (catalog.Session, error) {
		row := s.catalog.Sessions.Get(id)
		if !row.Exists() || !hmac.Equal(row.Value.Hash, hashRandom(id, random)) {
			return catalog.Session{}, ErrRevoked
		}
		return row.Value, nil
	})
	if err != nil {
		return nil, err
	}
	identity := Identity{
		Tenant: session.Tenant, Name: session.Name, Home: session.Home, Roles: session.Roles, Expires: session.Expires,
		method: Method(session.Method), credential: session.Credential,
	}
	if session.Local {
		s.mu.Lock()
		identity.Lifetime = s.lifetimes[id]
		s.mu.Unlock()
		if identity.Lifetime == nil {
			return nil, ErrRevoked
		}
	}
	login, err := s.admit(peer, identity)
	if errors.Is(err, ErrExpired) {
		return nil, err
	} else if err != nil {
		return nil, ErrRevoked
	}
	login.session = id
	return login, nil
}

// EndSession revokes, on every node, the session that a login came from.
func (s *Service) EndSession(ctx context.Context, l *Login) error {
	if l.session == "" {
		return nil
	}
	if _, err := s.catalog.Commit(ctx, nil, s.catalog.Sessions.Delete(l.session)); err != nil {
		return fmt.Errorf("%w: end the session: %w", ErrUnavailable, err)
	}
	return nil
}
