package login

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/millrace-io/millrace/internal/catalog"
)

// Salted is a password that a client has hashed for one SCRAM mechanism.
type Salted struct {
	Salt       []byte
	Iterations int
	// Password is RFC 5802's SaltedPassword.
	Password []byte
}

// ImportPasswords sets, or for nil removes, a user's password for each SCRAM
// mechanism, as Kafka's tools do. A user who does not exist is created, with no roles.
func (u Users) ImportPasswords(ctx context.Context, name string, changes map[string]*Salted) error {
	full := u.resolve(name)
	if err := u.checkCredentials(full); err != nil {
		return err
	}
	_, err := u.edit(ctx, "alter user", full, func(user *catalog.User) (_ string, err error) {
		if user.Name == "" {
			if *user, err = u.s.newUser(full); err == nil {
				err = u.caller.CheckUser(ctx, *user)
			}
		}
		if err == nil {
			user.Credentials.Passwords, err = imported(user.Credentials.Passwords, changes)
		}
		return fmt.Sprint("passwords for ", slices.Sorted(maps.Keys(user.Credentials.Passwords))), err
	})
	return err
}

func imported(before map[string]catalog.Password, changes map[string]*Salted) (map[string]catalog.Password, error) {
	after := map[string]catalog.Password{}
	for mechanism, password := range before {
		// One password stands behind all that we hashed, so it must not live on
		// under a mechanism that the client did not think of.
		if password.Imported {
			after[mechanism] = password
		}
	}
	for mechanism, salted := range changes {
		h, known := scramHashes[mechanism]
		_, had := before[mechanism]
		switch {
		case !known:
			return nil, ErrMechanism
		case salted == nil && !had:
			return nil, fmt.Errorf("%w: the user has none for %s", ErrNoPassword, mechanism)
		case salted == nil:
			delete(after, mechanism)
		case salted.Iterations < minIterations || salted.Iterations > maxIterations:
			return nil, fmt.Errorf("%w: iterations must be from %d to %d", ErrInvalid, minIterations, maxIterations)
		case len(salted.Salt) == 0 || len(salted.Salt) > maxSaltBytes || len(salted.Password) != h().Size():
			return nil, fmt.Errorf("%w: the salt must have 1 to %d bytes, and the salted password %d", ErrInvalid, maxSaltBytes, h().Size())
		default:
			password := keysOf(mechanism, salted.Password, salted.Salt, salted.Iterations)
			password.Imported = true
			after[mechanism] = password
		}
	}
	return after, nil
}
