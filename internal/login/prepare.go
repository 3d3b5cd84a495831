package login

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
	"github.com/millrace-io/millrace/internal/secret"
)

// FirstUser is the name of the administrator that Prepare makes.
const FirstUser = "admin"

// ErrNoAdministrator means that no stored user can administer the cluster.
var ErrNoAdministrator = errors.New("no user administers the cluster")

// Prepare readies a cluster for logins. If it has no administrator, or on reset,
// FirstUser becomes one with the password. Nodes may do this at the same time, and
// it writes nothing when there is nothing to do.
func (s *Service) Prepare(ctx context.Context, password secret.Secret, reset bool) error {
	if decoy := s.catalog.Decoy; !decoy.Get(catalog.Only).Exists() {
		_, err := s.catalog.Commit(ctx, []meta.Condition{decoy.Is(catalog.Only, 0)}, decoy.Put(catalog.Decoy{Key: randomBytes(sha256.Size)}))
		if err != nil && !errors.Is(err, meta.ErrConflict) {
			return fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
	}
	if !reset && s.hasAdministrator() {
		return nil
	}
	if password.IsZero() {
		return ErrNoAdministrator
	}
	overtaken := errors.New("another node made the administrator")
	_, err := s.edit(ctx, FirstUser, func(user *catalog.User) (err error) {
		if !reset && s.hasAdministrator() {
			return overtaken
		}
		if user.Name == "" {
			if *user, err = s.newUser(FirstUser); err != nil {
				return err
			}
		}
		_, err = Change{Roles: []string{access.Admin}, Password: password}.apply(user)
		return err
	})
	if errors.Is(err, overtaken) {
		return nil
	} else if err != nil {
		return err
	}
	s.logger.Info("set the password of the first user", "user", FirstUser)
	s.config.Audit(access.Event{Type: access.Changed, Action: "set up user", Target: "user " + FirstUser, Detail: "a new password, from a node's settings"})
	return nil
}

func (s *Service) hasAdministrator() bool {
	return slices.ContainsFunc(s.catalog.Users.All(), func(u catalog.Versioned[catalog.User]) bool {
		return u.Value.Tenant == "" && slices.Contains(u.Value.Roles, access.Admin)
	})
}
