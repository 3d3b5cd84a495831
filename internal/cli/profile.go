package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/certs"
	"github.com/millrace-io/millrace/internal/secret"
)

// profile is how to reach a server and log in. A context is a saved one.
type profile struct {
	Server    string `json:"server"`
	Namespace string `json:"namespace,omitempty"`
	User      string `json:"user,omitempty"`

	Password     savedSecret `json:"password,omitzero"`
	PasswordFile string      `json:"passwordFile,omitempty"`
	Token        savedSecret `json:"token,omitzero"`
	TokenFile    string      `json:"tokenFile,omitempty"`

	CAFile      string `json:"caFile,omitempty"`
	CertFile    string `json:"certFile,omitempty"`
	CertKeyFile string `json:"certKeyFile,omitempty"`
}

// savedSecret is revealed to the contexts file, and to nothing else.
type savedSecret struct{ secret.Secret }

func (s savedSecret) MarshalText() ([]byte, error) { return []byte(s.Reveal()), nil }

func (s *savedSecret) UnmarshalText(text []byte) error {
	s.Secret = secret.New(string(text))
	return nil
}

func (a *app) addConnectionFlags(flags *pflag.FlagSet) {
	p := &a.flagged
	flags.StringVar(&p.Server, "server", "", "a node's HTTP address, as `HOST`, HOST:PORT or a URL; also MILLRACE_SERVER (default "+defaultServer+")")
	flags.StringVarP(&p.Namespace, "namespace", "N", "", "the `tenant/namespace` that names belong to (default: the user's own, or "+defaultNamespace+")")
	flags.StringVar(&a.contextName, "context", "", "use the saved context `NAME` instead of the current one; also MILLRACE_CONTEXT")
	flags.StringVar(&p.User, "user", "", "log in as `NAME` or TENANT/NAME; also MILLRACE_USER")
	flags.StringVar(&p.PasswordFile, "password-file", "", "read the password from `FILE`; also MILLRACE_PASSWORD, or its _FILE form")
	flags.StringVar(&p.TokenFile, "token-file", "", "log in with the API or OIDC token in `FILE`; also MILLRACE_TOKEN, or its _FILE form")
	flags.StringVar(&p.CAFile, "ca-file", "", "use TLS, and trust the authorities in `FILE`; also MILLRACE_CA_FILE")
	flags.StringVar(&p.CertFile, "cert-file", "", "log in with the certificate in `FILE`; also MILLRACE_CERT_FILE")
	flags.StringVar(&p.CertKeyFile, "cert-key-file", "", "the `FILE` of that certificate's key; also MILLRACE_CERT_KEY_FILE")
}

func profileFromVariables() profile {
	get := func(name string) string { return os.Getenv("MILLRACE_" + name) }
	return profile{
		Server: get("SERVER"), Namespace: get("NAMESPACE"), User: get("USER"),
		Password: savedSecret{secret.New(get("PASSWORD"))}, PasswordFile: get("PASSWORD_FILE"),
		Token: savedSecret{secret.New(get("TOKEN"))}, TokenFile: get("TOKEN_FILE"),
		CAFile: get("CA_FILE"), CertFile: get("CERT_FILE"), CertKeyFile: get("CERT_KEY_FILE"),
	}
}

func (p profile) hasPassword() bool { return !p.Password.IsZero() || p.PasswordFile != "" }
func (p profile) hasToken() bool    { return !p.Token.IsZero() || p.TokenFile != "" }
func (p profile) logsIn() bool      { return p.User != "" || p.hasToken() || p.CertFile != "" }

// over fills in from a weaker source. Naming one way to log in sets the others aside.
func (p profile) over(weaker profile) profile {
	p.Server, p.CAFile = cmp.Or(p.Server, weaker.Server), cmp.Or(p.CAFile, weaker.CAFile)
	sameUser := !p.logsIn() || (p.User != "" && p.User == weaker.User)
	if sameUser || !weaker.logsIn() {
		p.Namespace = cmp.Or(p.Namespace, weaker.Namespace)
	}
	if !p.hasPassword() && (sameUser || (p.User != "" && weaker.User == "")) {
		p.Password, p.PasswordFile = weaker.Password, weaker.PasswordFile
	}
	if !p.logsIn() {
		p.User, p.Token, p.TokenFile, p.CertFile = weaker.User, weaker.Token, weaker.TokenFile, weaker.CertFile
	}
	if p.CertFile != "" {
		p.CertKeyFile = cmp.Or(p.CertKeyFile, weaker.CertKeyFile)
	}
	return p
}

// profile lays the flags over the variables, and those over a context.
func (a *app) profile() (profile, error) {
	variables := profileFromVariables()
	if a.contextName != "" {
		variables.Server = "" // The flag outranks it.
	}
	given, name := a.flagged.over(variables), cmp.Or(a.contextName, os.Getenv("MILLRACE_CONTEXT"))
	saved, err := loadContexts()
	if err != nil {
		return given, err
	}
	chosen, exists := saved.Contexts[cmp.Or(name, saved.Current)]
	switch {
	case name != "" && !exists:
		return given, unknownContext(name)
	case name == "" && given.Server != "" && given.Server != chosen.Server:
		chosen = profile{} // Its secrets are not for another server, unless it is asked for by name.
	}
	return given.over(chosen).over(profile{Server: defaultServer}), nil
}

// login reads a profile's files. It keeps in p a password that it had to ask for.
func (a *app) login(ctx context.Context, p *profile) (login api.Login, err error) {
	switch {
	case p.User != "" && p.hasToken():
		return login, usagef("log in with --user or with a token, not both")
	case p.User == "" && p.hasPassword() && !p.logsIn():
		return login, usagef("a password needs --user or MILLRACE_USER")
	case p.User != "" && !p.hasPassword():
		if !isTerminal(a.stdin) {
			return login, usagef("--user needs a password: set MILLRACE_PASSWORD, or give --password-file")
		}
		if p.Password.Secret, err = a.askSecret(ctx, "Password of "+p.User); err != nil {
			return login, err
		}
	}
	if login.User, login.Password = p.User, p.Password.Secret; p.User != "" && p.PasswordFile != "" {
		if login.Password, err = secret.Read(p.PasswordFile); err != nil {
			return login, fmt.Errorf("read the password: %w", err)
		}
	}
	if token, file := p.Token.Secret, p.TokenFile; file != "" {
		// Whatever renews a short-lived token rewrites its file.
		login.Token = func(context.Context) (secret.Secret, error) { return secret.Read(file) }
	} else if !token.IsZero() {
		login.Token = func(context.Context) (secret.Secret, error) { return token, nil }
	}
	if files := (certs.Files{Cert: p.CertFile, Key: p.CertKeyFile, CA: p.CAFile}); files != (certs.Files{}) {
		source, err := certs.Open(files, nil)
		if err != nil {
			return login, err
		}
		login.TLS = source.Client()
	}
	return login, nil
}

// askSecret reads a line from the terminal without showing it.
func (a *app) askSecret(ctx context.Context, prompt string) (secret.Secret, error) {
	fd := int(a.stdin.(*os.File).Fd())
	before, err := term.GetState(fd)
	if err != nil {
		return secret.Secret{}, err
	}
	fmt.Fprint(a.stderr, printable(prompt), ": ")
	defer fmt.Fprintln(a.stderr)
	typed := make(chan []byte, 1)
	go func() { // As in interruptible, nobody can wait for this read.
		line, _ := term.ReadPassword(fd)
		typed <- line
	}()
	select {
	case line := <-typed:
		if len(line) == 0 {
			return secret.Secret{}, errors.New("no password was typed")
		}
		return secret.New(string(line)), nil
	case <-ctx.Done():
		return secret.Secret{}, errors.Join(context.Cause(ctx), term.Restore(fd, before))
	}
}
