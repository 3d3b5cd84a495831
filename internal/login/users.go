package login

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/millrace-io/millrace/internal/access"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
	"github.com/millrace-io/millrace/internal/secret"
)

// The ways in which a change to users fails, besides access.ErrDenied and ErrUnavailable.
var (
	ErrInvalid      = errors.New("invalid user")
	ErrUserExists   = errors.New("the user already exists")
	ErrUnknownUser  = errors.New("no such user")
	ErrUnknownToken = errors.New("no such token")
	ErrNoPassword   = errors.New("no such password")
	ErrLimit        = errors.New("limit reached")
)

const (
	maxNameBytes, maxFullNameBytes = 128, 512
	maxNoteBytes                   = 200
	maxTokens, maxRoles            = 64, 64
	maxTenantUsers, maxUsers       = 10_000, 100_000
)

// Authority is a caller's rights, and its line to the audit topic. broker.Caller is one.
type Authority interface {
	Check(access.Action, access.Resource) error
	// CheckUser says what is wrong with a user's tenant, home or roles.
	CheckUser(context.Context, catalog.User) error
	Audit(action, scope, target, detail string)
}

// Users is the administration of users, as one caller may do it. A name is a full
// name, except that a tenant's user may leave the tenant out.
type Users struct {
	s      *Service
	caller Authority
	login  *Login
}

// Users acts for the caller that was made from a login.
func (s *Service) Users(caller Authority, login *Login) Users { return Users{s, caller, login} }

func (u Users) resolve(name string) string {
	if strings.Contains(name, "/") {
		return name
	}
	return access.FullName(u.login.Principal.Tenant, name)
}

func (u Users) isSelf(full string) bool {
	return u.login.credential != "" && u.login.Principal.FullName() == full
}

// check asks for a right over a user's tenant.
func (u Users) check(action access.Action, full string) error {
	tenant, _ := access.SplitName(full)
	return u.caller.Check(action, access.OnTenant(tenant))
}

// checkCredentials lets users see to their own password and tokens, but only with
// the password, or a stolen token could be traded for one that outlives it.
func (u Users) checkCredentials(full string) error {
	if u.isSelf(full) && u.login.Method == Password {
		return nil
	}
	return u.check(access.Alter, full)
}

// List returns the users of the caller's tenant or, for a user of the whole cluster,
// all of them, in order of full name.
func (u Users) List() ([]catalog.User, error) {
	tenant := u.login.Principal.Tenant
	if err := u.caller.Check(access.Describe, access.OnTenant(tenant)); err != nil {
		return nil, err
	}
	var users []catalog.User
	for _, row := range u.s.catalog.Users.All() {
		if tenant == "" || row.Value.Tenant == tenant {
			users = append(users, row.Value)
		}
	}
	slices.SortFunc(users, func(a, b catalog.User) int { return strings.Compare(a.FullName(), b.FullName()) })
	return users, nil
}

// Get returns one user. Anyone may ask for their own.
func (u Users) Get(ctx context.Context, name string) (catalog.User, error) {
	full := u.resolve(name)
	if !u.isSelf(full) {
		if err := u.check(access.Describe, full); err != nil {
			return catalog.User{}, err
		}
	}
	return caughtUp(ctx, u.s, func() (catalog.User, error) {
		user := u.s.catalog.Users.Get(full).Value
		return user, mustExist(user, full)
	})
}

// Change is what to set. What is zero is left alone.
type Change struct {
	Home string
	// Roles replaces them all, unless it is nil.
	Roles          []string
	Password       secret.Secret
	RemovePassword bool
}

// Create adds a user, who without a password logs in by token or certificate.
func (u Users) Create(ctx context.Context, name string, change Change) (catalog.User, error) {
	full := u.resolve(name)
	if err := u.check(access.Alter, full); err != nil {
		return catalog.User{}, err
	}
	return u.edit(ctx, "create user", full, func(user *catalog.User) (detail string, err error) {
		if user.Name != "" {
			return "", fmt.Errorf("%w: %s", ErrUserExists, full)
		}
		if *user, err = u.s.newUser(full); err != nil {
			return "", err
		}
		if detail, err = change.apply(user); err != nil {
			return "", err
		}
		return detail, u.caller.CheckUser(ctx, *user)
	})
}

// Alter changes a user. A new password ends the logins made with the old one.
func (u Users) Alter(ctx context.Context, name string, change Change) (catalog.User, error) {
	full := u.resolve(name)
	regrants := change.Home != "" || change.Roles != nil
	err := u.checkCredentials(full)
	if err == nil && regrants {
		err = u.check(access.Alter, full)
	}
	if err != nil {
		return catalog.User{}, err
	}
	return u.edit(ctx, "alter user", full, func(user *catalog.User) (string, error) {
		if err := mustExist(*user, full); err != nil {
			return "", err
		}
		detail, err := change.apply(user)
		// A role that has since been deleted must not keep a password from being changed.
		if err == nil && regrants {
			err = u.caller.CheckUser(ctx, *user)
		}
		return detail, err
	})
}

// Delete removes a user, and so ends all of their logins. It returns what was removed.
func (u Users) Delete(ctx context.Context, name string, dryRun bool) (was catalog.User, err error) {
	full := u.resolve(name)
	if err := u.check(access.Alter, full); err != nil {
		return was, err
	}
	if u.isSelf(full) {
		return was, fmt.Errorf("%w: %s cannot delete itself: log in as another administrator", ErrInvalid, full)
	}
	if dryRun {
		return u.Get(ctx, full)
	}
	_, err = u.edit(ctx, "delete user", full, func(user *catalog.User) (string, error) {
		was, *user = *user, catalog.User{}
		return "", mustExist(was, full)
	})
	return was, err
}

// CreateToken returns an API token with all the user's rights, which cannot be shown
// again. It lasts for ever if life is zero.
func (u Users) CreateToken(ctx context.Context, name, note string, life time.Duration) (secret.Secret, catalog.Token, error) {
	full := u.resolve(name)
	if err := u.checkCredentials(full); err != nil {
		return secret.Secret{}, catalog.Token{}, err
	}
	token := apiToken{full, newID(), rand.Text()}
	stored := catalog.Token{ID: token.id, Hash: hashRandom(token.id, token.random), Note: note, Created: time.Now().UTC()}
	if life != 0 {
		stored.Expires = stored.Created.Add(life)
	}
	_, err := u.edit(ctx, "create token", full, func(user *catalog.User) (string, error) {
		tokens := slices.DeleteFunc(user.Credentials.Tokens, func(t catalog.Token) bool { return !t.Expires.IsZero() && t.Expires.Before(stored.Created) })
		switch {
		case life < 0 || len(note) > maxNoteBytes || !utf8.ValidString(note):
			return "", fmt.Errorf("%w: a token has a life that is not negative, and a note of at most %d bytes", ErrInvalid, maxNoteBytes)
		case len(tokens) >= maxTokens:
			return "", fmt.Errorf("%w: %s has %d tokens: delete one", ErrLimit, full, maxTokens)
		}
		user.Credentials.Tokens = append(tokens, stored)
		return "token " + token.id, mustExist(*user, full)
	})
	if err != nil {
		return secret.Secret{}, catalog.Token{}, err
	}
	return token.text(), stored, nil
}

// DeleteToken revokes an API token.
func (u Users) DeleteToken(ctx context.Context, name, id string, dryRun bool) (was catalog.Token, err error) {
	full := u.resolve(name)
	if err := u.checkCredentials(full); err != nil {
		return was, err
	}
	remove := func(user *catalog.User) (string, error) {
		i := slices.IndexFunc(user.Credentials.Tokens, func(t catalog.Token) bool { return t.ID == id })
		if i < 0 {
			// The id is not repeated, in case it is the token itself.
			return "", cmp.Or(mustExist(*user, full), fmt.Errorf("%w: %s has none with that id", ErrUnknownToken, full))
		}
		was = user.Credentials.Tokens[i]
		user.Credentials.Tokens = slices.Delete(user.Credentials.Tokens, i, i+1)
		return "token " + id, nil
	}
	if dryRun {
		_, err = caughtUp(ctx, u.s, func() (string, error) { return remove(new(cloneUser(u.s.catalog.Users.Get(full).Value))) })
	} else {
		_, err = u.edit(ctx, "delete token", full, remove)
	}
	return was, err
}

// edit is Service.edit, audited with the detail that change returns.
func (u Users) edit(ctx context.Context, action, full string, change func(*catalog.User) (detail string, err error)) (catalog.User, error) {
	var detail string
	user, err := u.s.edit(ctx, full, func(user *catalog.User) (err error) {
		detail, err = change(user)
		return err
	})
	if err == nil {
		tenant, _ := access.SplitName(full)
		u.caller.Audit(action, tenant, "user "+full, detail)
	}
	return user, err
}

// edit changes a user's latest record. The zero User stands for none, before and after.
func (s *Service) edit(ctx context.Context, full string, change func(*catalog.User) error) (catalog.User, error) {
	users, tenants := s.catalog.Users, s.catalog.Tenants
	tenant, _ := access.SplitName(full)
	err := s.catalog.Sync(ctx)
	for err == nil || errors.Is(err, meta.ErrConflict) {
		before := users.Get(full)
		conditions := []meta.Condition{users.Is(full, before.Revision)}
		if tenant != "" { // so that no user is left behind by a tenant that is being deleted
			conditions = append(conditions, tenants.Is(tenant, tenants.Get(tenant).Revision))
		}
		user, op := cloneUser(before.Value), users.Delete(full)
		if err := change(&user); err != nil {
			return catalog.User{}, err
		}
		if user.Name != "" {
			op = users.Put(user)
		}
		if _, err = s.catalog.Commit(ctx, conditions, op); err == nil {
			return user, nil
		}
	}
	return catalog.User{}, fmt.Errorf("%w: change the user %s: %w", ErrUnavailable, full, err)
}

func cloneUser(user catalog.User) catalog.User {
	user.Credentials.Passwords, user.Credentials.Tokens = maps.Clone(user.Credentials.Passwords), slices.Clone(user.Credentials.Tokens)
	return user
}

func mustExist(user catalog.User, full string) error {
	if user.Name == "" {
		return fmt.Errorf("%w: %.200q", ErrUnknownUser, full)
	}
	return nil
}

func (s *Service) newUser(full string) (catalog.User, error) {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@+"
	tenant, name := access.SplitName(full)
	switch {
	case name == "" || len(name) > maxNameBytes || strings.Trim(name, allowed) != "" || strings.HasPrefix(full, "/"):
		return catalog.User{}, fmt.Errorf("%w: %.200q is not NAME or TENANT/NAME, with a name of up to %d letters, digits and ._-@+", ErrInvalid, full, maxNameBytes)
	case full == TokenUser || full == "anonymous":
		return catalog.User{}, fmt.Errorf("%w: the name %s is reserved", ErrInvalid, full)
	case s.catalog.Users.Len() >= maxUsers:
		return catalog.User{}, fmt.Errorf("%w: the cluster has %d users", ErrLimit, maxUsers)
	case tenant != "" && s.isFull(tenant):
		return catalog.User{}, fmt.Errorf("%w: the tenant %s has %d users", ErrLimit, tenant, maxTenantUsers)
	}
	return catalog.User{Tenant: tenant, Name: name, Home: defaultHome(tenant), Credentials: catalog.Credentials{ID: newID()}}, nil
}

// isFull keeps one tenant from taking all of the cluster's room for users.
func (s *Service) isFull(tenant string) bool {
	users := s.catalog.Users
	return users.Len() >= maxTenantUsers && len(slices.DeleteFunc(users.Values(), func(u catalog.User) bool { return u.Tenant != tenant })) >= maxTenantUsers
}

// apply makes a change, and describes it.
func (change Change) apply(user *catalog.User) (detail string, err error) {
	if change.Roles != nil {
		user.Roles = slices.Compact(slices.Sorted(slices.Values(change.Roles)))
	}
	user.Home = cmp.Or(change.Home, user.Home)
	detail = fmt.Sprintf("home %s, roles %v", user.Home, user.Roles)
	switch {
	case len(user.Roles) > maxRoles:
		return "", fmt.Errorf("%w: a user has at most %d roles", ErrInvalid, maxRoles)
	case change.RemovePassword && !change.Password.IsZero():
		return "", fmt.Errorf("%w: a password cannot be both set and removed", ErrInvalid)
	case change.RemovePassword:
		user.Credentials.Passwords, detail = nil, detail+", no password"
	case !change.Password.IsZero():
		if user.Credentials.Passwords, err = newPasswords(change.Password); err != nil {
			return "", err
		}
		detail += ", a new password"
	}
	return detail, err
}
