package cli_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrace-io/millrace/client"
)

// The keys in testdata are as openssl wrote them, and guard nothing.
func keyFile(name string) string { return filepath.Join("testdata", "keys", name) }

func TestEachRecipientReadsWhatTheServerCannot(t *testing.T) {
	s := newShell(t)
	private := []string{"x25519.pem", "p256.pem", "p384-sec1.pem", "rsa.pem", "rsa-pkcs1.pem"}
	command := "produce secrets -k open"
	for _, name := range []string{"x25519.pub", "p256.crt", "p384-sec1.pub", "rsa.pub", "rsa-pkcs1.pub"} {
		command += " --encrypt-to " + keyFile(name)
	}
	s.pipe("attack at dawn\nretreat at dusk\n", command)
	for _, name := range private {
		s.prints("consume secrets --until end --decrypt-with "+keyFile(name), "attack at dawn\nretreat at dusk\n")
	}
	if raw := s.run("consume secrets --until end --raw"); strings.Contains(raw, "dawn") || len(raw) < 1000 {
		t.Fatalf("the server holds %q", raw)
	}

	text, err := os.ReadFile(keyFile("x25519.pem"))
	s.must(err)
	saved := filepath.Join(t.TempDir(), "key")
	s.must(os.WriteFile(saved, []byte("\ufeff"+strings.ReplaceAll(string(text), "\n", "\r\n")), 0o600))
	s.prints("consume secrets -n 1 --decrypt-with "+saved, "attack at dawn\n")

	s.fails("x\n", "produce secrets --encrypt-to "+keyFile("x25519.pem"), 1, "not a public key", "-pubout")
	s.fails("x\n", "produce secrets --encrypt-to "+keyFile("ed25519.pub"), 1, "cannot encrypt")
	s.fails("", "consume secrets --decrypt-with "+keyFile("x25519.pub"), 1, "not a private key")
	s.fails("", "consume secrets --decrypt-with "+keyFile("passphrase.pem"), 1, "passphrase")
}

func TestConsumerWithoutTheKeyAcknowledgesNothing(t *testing.T) {
	s := newShell(t)
	s.run("topic create secrets")
	s.run("sub create workers --topic secrets --max-deliveries 1")
	s.pipe("plain\n", "produce secrets")
	s.pipe("one\ntwo\n", "produce secrets --encrypt-to "+keyFile("x25519.pub"))
	for _, as := range []string{"--sub workers", "--group readers"} {
		command := "consume secrets --until end " + as
		out, _, err := s.try("", command)
		if out != "plain\n" || err == nil {
			t.Fatalf("%s printed %q, and ended with %v", command, out, err)
		}
		wantMentions(t, err.Error(), "offset 1 ", "no private key was given", "--decrypt-with")
		s.fails("", command+" --decrypt-with "+keyFile("rsa.pem"), 1, "offset 1 ", "not among the private keys given")
		s.prints(command+" --decrypt-with "+keyFile("x25519.pem"), "one\ntwo\n")
	}
}

func TestGoClientEncryptsEndToEnd(t *testing.T) {
	s, ctx := newShell(t), t.Context()
	queue := func(public, private string) client.Queue {
		config := client.Config{Server: s.server, EncryptTo: make([][]byte, 1), DecryptWith: make([][]byte, 1)}
		var unread [2]error
		config.EncryptTo[0], unread[0] = os.ReadFile(keyFile(public))
		config.DecryptWith[0], unread[1] = os.ReadFile(keyFile(private))
		c, err := client.New(config)
		s.must(errors.Join(unread[0], unread[1], err))
		t.Cleanup(c.Close)
		q, err := c.EnsureQueue(ctx, "jobs", client.Terms{MaxDeliveries: 1})
		s.must(err)
		return q
	}
	caller, worker := queue("x25519.pub", "rsa.pem"), queue("rsa.pub", "x25519.pem")
	_, err := caller.Publish(ctx, client.Message{Value: []byte("one")}, client.Message{Value: []byte{}}, client.Message{Value: []byte("three")})
	s.must(err)

	// With one delivery each, any that counted would make a dead letter.
	if got, err := caller.Receive(ctx, 10*time.Second, client.Options{Max: 3}); len(got) > 0 || !errors.Is(err, client.ErrNoKey) {
		t.Fatalf("with the wrong key, Receive returned %d messages and %v", len(got), err)
	}
	consumer, err := caller.Consume(ctx, client.Options{})
	s.must(err)
	if _, err := consumer.Next(ctx); !errors.Is(err, client.ErrNoKey) {
		t.Fatalf("with the wrong key, Next returned %v", err)
	}
	consumer.Close()
	s.prints("consume queue.jobs --sub queue --until end --decrypt-with "+keyFile("x25519.pem"), "one\n\nthree\n")

	consumer, err = worker.Consume(ctx, client.Options{})
	s.must(err)
	defer consumer.Close()
	replied := make(chan error, 1)
	go func() {
		d, err := consumer.Next(ctx)
		if err == nil {
			err = d.Reply(ctx, append(d.Value, " pong"...))
		}
		replied <- err
	}()
	if reply, err := caller.Request(ctx, []byte("ping"), 20*time.Second); string(reply) != "ping pong" || <-replied != nil {
		t.Fatalf("the reply is %q, %v", reply, err)
	}
}
