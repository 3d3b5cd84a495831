package envelope

import (
	"bytes"
	"crypto/ecdh"
	"crypto/rand"
	"testing"
)

func newPair(t *testing.T) (*Sealer, *Opener) {
	t.Helper()
	key, err := ecdh.X25519().GenerateKey(rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	public, _ := newPublicKey(key.PublicKey())
	private, _ := newPrivateKey(key)
	sealer, err := NewSealer([]PublicKey{public})
	if err != nil {
		t.Fatal(err)
	}
	return sealer, NewOpener([]PrivateKey{private})
}

func TestAnEnvelopeThatIsChangedOrCutIsRefused(t *testing.T) {
	sealer, opener := newPair(t)
	sealed, _ := sealer.Seal([]byte("value"))
	for i := len(magic); i < len(sealed); i++ {
		changed := bytes.Clone(sealed)
		changed[i] ^= 1
		for _, bad := range [][]byte{changed, sealed[:i]} {
			if got, err := opener.Open(bad); err == nil {
				t.Fatalf("changed or cut at byte %d, it opens as %q", i, got)
			}
		}
	}
}

func TestValuesSurviveAChangeOfDataKey(t *testing.T) {
	sealer, opener := newPair(t)
	sealer.left = 1
	for _, value := range [][]byte{[]byte("value"), {}, nil} {
		sealed, _ := sealer.Seal(value)
		if got, err := opener.Open(sealed); err != nil || !bytes.Equal(got, value) || (got == nil) != (value == nil) {
			t.Fatalf("%#v came back as %#v, %v", value, got, err)
		}
	}
	if len(opener.byHead) != 2 {
		t.Fatalf("%d data keys were used", len(opener.byHead))
	}
}
