package keyring

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/meta"
	"github.com/millrace-io/millrace/internal/secret"
)

const (
	oldKey = "iC5ZQ0sV3n1yq8mJx7Rk2wTfB9dHuLpAeG4oNcX6vYM="
	hexKey = "8f3a1c5e7b9d0246e1a3c5b7d9f02468ace13579bdf024681357a9cbed0f2143"
)

// started returns a keyring that has just started with the keys in text.
func started(t *testing.T, cat *catalog.Catalog, text string) (*Keyring, error) {
	t.Helper()
	r := New(cat, func() ([]Master, error) { return ParseMasters(secret.New(text)) })
	_, _, err := r.Start(t.Context(), 1)
	return r, err
}

func newCatalog(t *testing.T) *catalog.Catalog {
	cat := must(catalog.Load(t.Context(), meta.NewMemory(), slog.New(slog.DiscardHandler)))
	t.Cleanup(cat.Close)
	return cat
}

func TestCiphertextOpensOnlyUnchangedAndInItsPlace(t *testing.T) {
	r := must(started(t, newCatalog(t), oldKey))
	ciphertext := must(r.Cluster()).Encrypt(nil, []byte("text"), []byte("here"))
	if got := must(r.Decrypt(nil, ciphertext, []byte("here"))); string(got) != "text" {
		t.Fatalf("it holds %q", got)
	}
	if _, err := r.Decrypt(nil, ciphertext, []byte("there")); !errors.Is(err, ErrAltered) {
		t.Fatalf("elsewhere: %v", err)
	}
	for i := range ciphertext {
		changed := slices.Clone(ciphertext)
		changed[i] ^= 1
		for _, bad := range [][]byte{changed, ciphertext[:i]} {
			if _, err := r.Decrypt(nil, bad, []byte("here")); err == nil {
				t.Fatalf("it opens when changed or cut at byte %d", i)
			}
		}
	}
}

func TestWornSubkeyIsReplaced(t *testing.T) {
	r := must(started(t, newCatalog(t), oldKey))
	key := must(r.Cluster())
	first := key.Encrypt(nil, []byte("text"), nil)
	worn := key.writing.Load()
	worn.usedBytes.Store(subkeyBytes - messageBytes + 1)
	second := key.Encrypt(nil, []byte("text"), nil)
	if key.writing.Load().salt == worn.salt || string(must(r.Decrypt(must(r.Decrypt(nil, first, nil)), second, nil))) != "texttext" {
		t.Fatal("the subkey is the same, or a text was lost")
	}
}

func TestInterruptedRotationNeedsBothKeysAndCanBeRunAgain(t *testing.T) {
	ctx, cat := t.Context(), newCatalog(t)
	r := must(started(t, cat, oldKey))
	var ciphertexts [][]byte
	for i := range 2 * meta.MaxOps {
		record := r.draw(must(r.reload())[0], fmt.Sprint("tenant", i))
		must(cat.Commit(ctx, nil, cat.Keys.Put(record)))
		ciphertexts = append(ciphertexts, must(r.ByID(record.ID)).Encrypt(nil, []byte("text"), nil))
	}
	r = must(started(t, cat, hexKey+"\n"+oldKey))
	next := must(r.reload())[0]
	conditions, ops, _ := r.rewrap(next)
	must(cat.Commit(ctx, conditions, ops...))
	for _, alone := range []string{oldKey, hexKey} {
		if _, err := started(t, cat, alone); !errors.Is(err, ErrMasterKey) || len(r.Masters()) != 2 {
			t.Fatalf("halfway, with one key of %v: %v", r.Masters(), err)
		}
	}
	must(r.Rotate(ctx, next.ID))
	r = must(started(t, cat, hexKey))
	for _, ciphertext := range ciphertexts {
		must(r.Decrypt(nil, ciphertext, nil))
	}

	must(cat.Commit(ctx, nil, cat.Keys.Delete("tenant0")))
	if _, err := r.Decrypt(nil, ciphertexts[0], nil); !errors.Is(err, ErrDestroyed) {
		t.Fatalf("with its key deleted: %v", err)
	}
}

func TestBadMasterKeyIsRefusedAndNotQuoted(t *testing.T) {
	for _, text := range []string{"hunter2", oldKey[:40], hexKey[:32], strings.Repeat("ab", 32), "# nothing"} {
		if _, err := ParseMasters(secret.New(text)); err == nil || strings.Contains(err.Error(), text) {
			t.Errorf("%q: %v", text, err)
		}
	}
}
