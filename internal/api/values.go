package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"
	"unicode/utf8"
)

// Bytes is, in JSON, a string if it is plain text, {"base64":"..."} if it is not,
// and null if it is nil.
type Bytes []byte

type encodedBytes struct {
	Base64 []byte `json:"base64"`
}

// MarshalJSON takes control characters for binary, since escapes are six times as long.
func (b Bytes) MarshalJSON() ([]byte, error) {
	switch {
	case b == nil:
		return []byte("null"), nil
	case !utf8.Valid(b) || bytes.ContainsFunc(b, func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' && r != '\r' }):
		return json.Marshal(encodedBytes{b})
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(string(b))
	return text.Bytes(), err
}

// UnmarshalJSON takes any of the three forms.
func (b *Bytes) UnmarshalJSON(data []byte) error {
	var text *string
	if json.Unmarshal(data, &text) == nil {
		if *b = nil; text != nil {
			*b = Bytes(*text)
		}
		return nil
	}
	var encoded encodedBytes
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&encoded) != nil || encoded.Base64 == nil {
		return errors.New(`a key or a value is a string, {"base64":"..."} or null`)
	}
	*b = encoded.Base64
	return nil
}

// Duration is written as in "250ms", "30s" or "1h30m".
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText returns String.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText refuses a negative duration.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed < 0 {
		return fmt.Errorf("%.40q is not a duration such as 250ms, 30s or 1h30m", text)
	}
	*d = Duration(parsed)
	return nil
}

// query encodes the parameters that are not zero.
func query(parameters map[string]any) string {
	values := url.Values{}
	for name, value := range parameters {
		switch value {
		case "", 0, false, Duration(0):
		default:
			values.Set(name, fmt.Sprint(value))
		}
	}
	return "?" + values.Encode()
}

func number[N int32 | int64](n N) string { return strconv.FormatInt(int64(n), 10) }
