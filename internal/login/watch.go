package login

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
)

// Check returns ErrExpired or ErrRevoked if a login no longer holds.
func (s *Service) Check(l *Login) error {
	switch {
	case l.Method == None:
		return nil
	case !l.Expires.IsZero() && !time.Now().Before(l.Expires):
		return ErrExpired
	case l.lifetime != nil && l.lifetime.Err() != nil,
		l.session != "" && !s.catalog.Sessions.Get(l.session).Exists(),
		l.credential != "" && !holds(s.catalog.Users.Get(l.Principal.FullName()).Value, l.credential),
		l.credential == "" && !s.hasTenant(l.Principal.Tenant):
		return ErrRevoked
	}
	return nil
}

func (s *Service) hasTenant(name string) bool {
	return name == "" || name == "public" || s.catalog.Tenants.Get(name).Exists()
}

type watch struct {
	login *Login
	end   func(error)
}

// Watch calls end, at most once, with ErrExpired or ErrRevoked when a login stops
// holding, which may be before Watch returns. end must not block. The caller
// calls stop when it has no more use for the login.
func (s *Service) Watch(l *Login, end func(error)) (stop func()) {
	if l.Method == None {
		return func() {}
	}
	w := &watch{l, end}
	s.mu.Lock()
	s.watches[w] = struct{}{}
	s.mu.Unlock()
	stopTimer, stopLifetime := func() bool { return false }, func() bool { return false }
	if !l.Expires.IsZero() {
		stopTimer = time.AfterFunc(time.Until(l.Expires), func() { s.end(w, ErrExpired) }).Stop
	}
	if l.lifetime != nil {
		stopLifetime = context.AfterFunc(l.lifetime, func() { s.end(w, ErrRevoked) })
	}
	// A change from before the watch was listed would otherwise be missed.
	s.recheck(w)
	return func() {
		s.forget(w)
		stopTimer()
		stopLifetime()
	}
}

func (s *Service) recheck(w *watch) {
	if err := s.Check(w.login); err != nil {
		s.end(w, err)
	}
}

func (s *Service) end(w *watch, why error) {
	if !s.forget(w) {
		return
	}
	label := "revoked"
	if errors.Is(why, ErrExpired) {
		label = "expired"
	}
	s.ended.WithLabelValues(label).Inc()
	w.end(why)
}

func (s *Service) forget(w *watch) (listed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, listed = s.watches[w]
	delete(s.watches, w)
	return listed
}

// followRevocations checks every watched login after each change to users.
func (s *Service) followRevocations(ctx context.Context, era *catalog.Era) {
	for {
		select {
		case <-era.Ended():
		case <-ctx.Done():
			return
		}
		era = s.catalog.Era()
		s.mu.Lock()
		watches := slices.Collect(maps.Keys(s.watches))
		s.mu.Unlock()
		for _, w := range watches {
			s.recheck(w)
		}
	}
}
