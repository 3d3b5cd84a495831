package secret

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"
)

func TestASecretIsNeverPrinted(t *testing.T) {
	s := New("hunter2")
	holder := struct{ Shown, hidden Secret }{s, s}
	var out strings.Builder
	for _, value := range []any{s, &s, holder, &holder, []Secret{s}} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
			fmt.Fprintf(&out, verb, value)
		}
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", value)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", value)
		if err := json.NewEncoder(&out).Encode(value); err != nil {
			t.Fatal(err)
		}
	}
	if text := out.String(); strings.Contains(text, "hunter2") || strings.Contains(text, fmt.Sprintf("%x", "hunter2")) {
		t.Fatal(text)
	}
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	for _, saved := range []string{"é b", "é b\n", "é b\r\n\r\n", "\ufeffé b\r\n", "\xff\xfe\xe9\x00 \x00b\x00\r\x00\n\x00", "\xfe\xff\x00\xe9\x00 \x00b"} {
		if s, err := ReadFrom(strings.NewReader(saved), "f"); err != nil || s.Reveal() != "é b" {
			t.Errorf("%q: got %q, %v", saved, s.Reveal(), err)
		}
	}
	for saved, want := range map[string]string{"\r\n": "f is empty", strings.Repeat("x", MaxFileBytes+1): "too long"} {
		if _, err := ReadFrom(strings.NewReader(saved), "f"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
