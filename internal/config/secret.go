package config

import "github.com/millrace-io/millrace/internal/secret"

// secretValue is a setting that is a variable and a key but no flag, since other
// users of a machine can read a command line. List its secretFile right after it.
func secretValue(name string, field func(*Config) *secret.Secret) setting {
	return setting{name, hidden, "", one(func(c *Config, v string) error { *field(c) = secret.New(v); return nil })}
}

// secretFile is NAME-file, which reads the secret NAME from a file.
func secretFile(name, usage string, field func(*Config) *secret.Secret) setting {
	return setting{name + "-file", single, usage, one(func(c *Config, path string) (err error) {
		*field(c), err = secret.Read(path)
		return err
	})}
}
