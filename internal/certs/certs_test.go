package certs_test

import (
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/millrace-io/millrace/internal/certs"
	"github.com/millrace-io/millrace/internal/certs/certstest"
)

func TestAHalfReplacedPairLeavesTheOldOneInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		authority := certstest.New(t)
		files, next := authority.Issue(t, "old"), authority.Issue(t, "new")
		source, err := certs.Open(files, nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, step := range []struct{ from, to, want string }{{next.Cert, files.Cert, "old"}, {next.Key, files.Key, "new"}} {
			text, _ := os.ReadFile(step.from)
			asSavedOnWindows := "\ufeff" + strings.ReplaceAll(string(text), "\n", "\r\n")
			if err := os.WriteFile(step.to, []byte(asSavedOnWindows), 0o600); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Second)
			if got := source.Certificate().Leaf.Subject.CommonName; got != step.want {
				t.Fatalf("got %s, want %s", got, step.want)
			}
		}
	})
}

func TestMistakesAreNamed(t *testing.T) {
	authority := certstest.New(t)
	a, b := authority.Issue(t, "a"), authority.Issue(t, "b")
	for files, want := range map[certs.Files]string{
		{Cert: a.Cert}:             "together",
		{Cert: a.Cert, Key: b.Key}: "does not match",
		{CA: a.Key}:                "holds no PEM certificate",
		{CA: a.CA + ".missing"}:    ".missing",
	} {
		if _, err := certs.Open(files, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
