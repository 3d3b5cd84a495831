// Package secret holds a password, token or key so that it cannot be printed by
// accident: fmt, slog and the encoders all show a placeholder, even for a Secret
// in another struct's unexported field.
package secret

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"unicode/utf16"
)

// MaxFileBytes is the longest file that Read takes.
const MaxFileBytes = 64 << 10

const placeholder = "[secret]"

// Secret is immutable. Its zero value is no secret.
type Secret struct {
	// fmt calls no method of an unexported field, but follows no pointer to a string.
	text *string
	_    [0]func() // == would compare addresses
}

// New wraps text. Empty text gives the zero Secret.
func New(text string) Secret {
	if text == "" {
		return Secret{}
	}
	return Secret{text: &text}
}

// Read returns the text in a file, without a byte order mark or final line ends.
// An empty file is an error, since it is most often a mount that went wrong.
func Read(path string) (Secret, error) {
	f, err := os.Open(path)
	if err != nil {
		return Secret{}, err
	}
	defer f.Close()
	return ReadFrom(f, path)
}

// ReadFrom is Read for a stream, which errors call name.
func ReadFrom(r io.Reader, name string) (Secret, error) {
	raw, err := io.ReadAll(io.LimitReader(r, MaxFileBytes+1))
	if err != nil {
		return Secret{}, err
	}
	if len(raw) > MaxFileBytes {
		return Secret{}, fmt.Errorf("%s is over %d KiB, too long for a secret", name, MaxFileBytes>>10)
	}
	text := strings.TrimRight(strings.TrimPrefix(decode(raw), "\ufeff"), "\r\n")
	if text == "" {
		return Secret{}, fmt.Errorf("%s is empty", name)
	}
	return New(text), nil
}

// decode reads the UTF-16 that Windows PowerShell writes. Other bytes stay as they are.
func decode(raw []byte) string {
	var order binary.ByteOrder
	switch {
	case len(raw)%2 == 0 && bytes.HasPrefix(raw, []byte{0xff, 0xfe}):
		order = binary.LittleEndian
	case len(raw)%2 == 0 && bytes.HasPrefix(raw, []byte{0xfe, 0xff}):
		order = binary.BigEndian
	default:
		return string(raw)
	}
	units := make([]uint16, len(raw)/2)
	for i := range units {
		units[i] = order.Uint16(raw[2*i:])
	}
	return string(utf16.Decode(units))
}

// Reveal returns the text. Call it only where the text is used.
func (s Secret) Reveal() string {
	if s.text == nil {
		return ""
	}
	return *s.text
}

// IsZero reports whether there is no secret.
func (s Secret) IsZero() bool { return s.text == nil }

// String returns the placeholder, or nothing if there is no secret.
func (s Secret) String() string {
	if s.IsZero() {
		return ""
	}
	return placeholder
}

// Format implements fmt.Formatter.
func (s Secret) Format(f fmt.State, _ rune) { fmt.Fprint(f, s.String()) }

// LogValue implements slog.LogValuer.
func (s Secret) LogValue() slog.Value { return slog.StringValue(s.String()) }

// MarshalText gives the placeholder to JSON and YAML.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }
