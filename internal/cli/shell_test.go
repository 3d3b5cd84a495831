package cli_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/cli"
	"github.com/millrace-io/millrace/millracetest"
)

// commandPatience only keeps a hung command from hanging the tests.
const commandPatience = time.Minute

// shell runs commands against one server. A command's words are split at spaces.
type shell struct {
	t      *testing.T
	server string
}

func newShell(t *testing.T) shell {
	t.Helper()
	t.Parallel()
	return shell{t, millracetest.Start(t).HTTPURL()}
}

func (s shell) exec(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer, command string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(commandPatience, func() { s.t.Errorf("%s: hung", command); cancel() }).Stop()
	verb, rest, _ := strings.Cut(command, " ")
	args := []string{verb, "--server", s.server}
	if rest != "" {
		args = append(args, strings.Split(rest, " ")...)
	}
	return cli.Run(ctx, args, stdin, stdout, stderr)
}

func (s shell) try(stdin, command string) (stdout, stderr string, err error) {
	var out, notes bytes.Buffer
	err = s.exec(s.t.Context(), strings.NewReader(stdin), &out, &notes, command)
	return out.String(), notes.String(), err
}

// pipe runs a command that must succeed, and returns its standard output.
func (s shell) pipe(stdin, command string) string {
	s.t.Helper()
	stdout, _, err := s.try(stdin, command)
	if err != nil {
		s.t.Fatalf("%s: %v", command, err)
	}
	return stdout
}

func (s shell) run(command string) string {
	s.t.Helper()
	return s.pipe("", command)
}

func (s shell) prints(command, want string) {
	s.t.Helper()
	if got := s.run(command); got != want {
		s.t.Errorf("%s printed\n%s\nwant\n%s", command, got, want)
	}
}

func (s shell) fails(stdin, command string, status int, mentions ...string) {
	s.t.Helper()
	_, _, err := s.try(stdin, command)
	if cli.ExitCode(err) != status {
		s.t.Fatalf("%s: status %d (%v), want %d", command, cli.ExitCode(err), err, status)
	}
	wantMentions(s.t, err.Error(), mentions...)
}

// await repeats a command until its output will do.
func (s shell) await(command string, done func(out string) bool) {
	s.t.Helper()
	deadline := time.Now().Add(commandPatience)
	for pause := time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		out := s.run(command)
		if done(out) {
			return
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("%s still prints\n%s", command, out)
		}
		time.Sleep(pause)
	}
}

func (s shell) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// kafka returns a client of the same server.
func (s shell) kafka(options ...kgo.Opt) *kgo.Client {
	s.t.Helper()
	admin, err := api.NewClient(s.server, "public/default")
	s.must(err)
	server, err := admin.Server(s.t.Context())
	s.must(err)
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(server.Kafka...))...)
	s.must(err)
	s.t.Cleanup(client.Close)
	return client
}

func (s shell) file(content string) string {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), "input")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return path
}

// job is a command in the background, with a pipe at each end.
type job struct {
	t         *testing.T
	stdin     io.WriteCloser
	stdout    *bufio.Reader
	interrupt func()
	wait      func() error
}

func (s shell) start(command string) job {
	ctx, interrupt := context.WithCancel(s.t.Context())
	stdin, toStdin := io.Pipe()
	fromStdout, stdout := io.Pipe()
	done := make(chan error, 1)
	go func() {
		defer stdout.Close()
		defer stdin.Close()
		done <- s.exec(ctx, stdin, stdout, io.Discard, command)
	}()
	j := job{s.t, toStdin, bufio.NewReader(fromStdout), interrupt, sync.OnceValue(func() error { return <-done })}
	s.t.Cleanup(func() {
		fromStdout.Close()
		_ = j.wait()
	})
	return j
}

func (j job) send(line string) {
	j.t.Helper()
	if _, err := io.WriteString(j.stdin, line); err != nil {
		j.t.Fatalf("%v; the command ended with %v", err, j.wait())
	}
}

func (j job) expect(line string) {
	j.t.Helper()
	if got, err := j.stdout.ReadString('\n'); err != nil {
		j.t.Fatalf("want %q, but the command ended with %v", line, j.wait())
	} else if got != line {
		j.t.Fatalf("printed %q, want %q", got, line)
	}
}

func wantMentions(t *testing.T, text string, mentions ...string) {
	t.Helper()
	for _, mention := range mentions {
		if !strings.Contains(text, mention) {
			t.Errorf("%q is missing from:\n%s", mention, text)
		}
	}
}

func decodeAll[T any](t *testing.T, text string) (all []T) {
	t.Helper()
	for decoder := json.NewDecoder(strings.NewReader(text)); decoder.More(); {
		all = append(all, *new(T))
		if err := decoder.Decode(&all[len(all)-1]); err != nil {
			t.Fatalf("%v in %s", err, text)
		}
	}
	return all
}
