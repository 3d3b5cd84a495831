package input

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/transform"
)

// Binary is the Encoding that changes no byte, and ends lines only at LF.
const Binary = "binary"

const (
	bufferBytes = 64 << 10
	sniffBytes  = 4 << 10

	utf8Name    = "utf-8"
	utf16LEName = "utf-16le"
	utf16BEName = "utf-16be"
	westernName = "windows-1252"
)

var byteOrderMark = []byte("\uFEFF")

// notText lists how files begin that people mistake for text.
var notText = []struct{ magic, advice string }{
	{"PK\x03\x04", "this is a workbook or a ZIP archive: save it as CSV, or unpack it"},
	{"\xd0\xcf\x11\xe0\xa1\xb1", "this is a workbook or another Office file: save it as CSV"},
	{"\x1f\x8b\x08", "this is compressed with gzip: unpack it, or pipe it through zcat"},
	{"\x28\xb5\x2f\xfd", "this is compressed with zstd: unpack it, or pipe it through zstdcat"},
	{"\xff\xfe\x00\x00", "this is UTF-32: save it as UTF-8"},
	{"\x00\x00\xfe\xff", "this is UTF-32: save it as UTF-8"},
}

// text is lines in UTF-8, whatever they were saved in.
type text struct {
	source       *bufio.Reader
	maxLineBytes int
	split        *splitter // nil until the first line is asked for
	notef        func(line int, format string, args ...any)

	// name is empty while the text may be UTF-8 or Windows-1252. The first
	// line that is not ASCII, guessedAt, then decides.
	name      string
	guessedAt int
	decoder   *encoding.Decoder // for any encoding but Unicode's own
}

func newText(source io.Reader, name string, notef func(int, string, ...any)) (*text, error) {
	t := &text{source: bufio.NewReaderSize(&untilError{source: source}, bufferBytes), name: name, notef: notef}
	if name == "" || name == Binary {
		return t, nil
	}
	known, err := htmlindex.Get(name)
	if err == nil {
		t.name, err = htmlindex.Name(known)
	}
	if err != nil || known == encoding.Replacement {
		return nil, fmt.Errorf("unknown encoding %q: try utf-8, utf-16le, windows-1252, windows-1251, shift_jis, gbk or %s", name, Binary)
	}
	if !strings.HasPrefix(t.name, "utf-") {
		t.decoder = known.NewDecoder()
	}
	return t, nil
}

// untilError repeats its source's first error, which bufio reports only once.
type untilError struct {
	source io.Reader
	err    error
}

func (r *untilError) Read(p []byte) (n int, err error) {
	if r.err == nil {
		n, r.err = r.source.Read(p)
	}
	return n, r.err
}

func (t *text) next() (line, error) {
	if t.split == nil {
		if err := t.start(); err != nil {
			return line{}, err
		}
	}
	next, err := t.split.next()
	if err != nil || t.name == Binary {
		return next, err
	}
	if t.name == "" && !isASCII(next.text) {
		if err := t.guess(next); err != nil {
			return line{}, err
		}
	}
	decoded, ok := t.decode(next.text)
	switch {
	case !ok && t.guessedAt > 0:
		return line{}, errorAt(next.number, "it is not in the encoding of line %d, %s: name the right one with --encoding, or keep the bytes with --encoding %s", t.guessedAt, t.name, Binary)
	case !ok:
		return line{}, errorAt(next.number, "it is not valid %s: the file is damaged, or --encoding must name another", t.name)
	}
	// Files that were joined end to end have a mark at the start of each.
	next.text = bytes.TrimPrefix(decoded, byteOrderMark)
	return next, nil
}

// start looks at how the input begins, waiting for no more than its first line.
func (t *text) start() error {
	if t.name == Binary {
		t.split = &splitter{source: t.source, maxBytes: t.maxLineBytes, onlyLF: true, keepCR: true}
		return nil
	}
	head, err := t.source.Peek(2)
	for err == nil {
		head, _ = t.source.Peek(min(t.source.Buffered(), sniffBytes))
		// In UTF-16, the second byte of the line's end may be still to come.
		halfArrived := len(head)%2 == 1 && isSenseless(head)
		if len(head) == sniffBytes || (bytes.ContainsAny(head, "\r\n") && !halfArrived) {
			break
		}
		head, err = t.source.Peek(len(head) + 1)
	}
	for _, kind := range notText {
		if bytes.HasPrefix(head, []byte(kind.magic)) {
			return errorAt(1, "%s", kind.advice)
		}
	}
	// A mark is surer than a flag.
	switch {
	case bytes.HasPrefix(head, byteOrderMark):
		t.name, t.decoder = utf8Name, nil
	case bytes.HasPrefix(head, []byte("\xff\xfe")):
		t.name, t.decoder = utf16LEName, nil
	case bytes.HasPrefix(head, []byte("\xfe\xff")):
		t.name, t.decoder = utf16BEName, nil
	case t.name == "":
		if t.name = sniffUTF16(head); t.name != "" {
			t.notef(1, "read as %s; if that is wrong, give --encoding", t.name)
		}
	}
	t.split = &splitter{source: t.source, maxBytes: t.maxLineBytes}
	switch t.name {
	case utf16LEName:
		t.split.source = bufio.NewReader(transform.NewReader(t.source, fromUTF16{order: binary.LittleEndian}))
	case utf16BEName:
		t.split.source = bufio.NewReader(transform.NewReader(t.source, fromUTF16{order: binary.BigEndian}))
	}
	return nil
}

func (t *text) guess(first line) error {
	t.guessedAt = first.number
	switch {
	case utf8.Valid(first.text):
		t.name = utf8Name
	case looksWestern(first.text):
		t.name, t.decoder = westernName, charmap.Windows1252.NewDecoder()
		t.notef(first.number, "not UTF-8, so read as %s; if that is wrong, give --encoding", t.name)
	default:
		return errorAt(first.number, "it is not UTF-8: name the encoding with --encoding (such as windows-1251, shift_jis or gbk), or keep the bytes with --encoding %s", Binary)
	}
	return nil
}

func (t *text) decode(raw []byte) (decoded []byte, ok bool) {
	if t.decoder == nil {
		return raw, utf8.Valid(raw)
	}
	if t.guessedAt > 0 && !isASCII(raw) && (utf8.Valid(raw) || !looksWestern(raw)) {
		return nil, false
	}
	decoded, err := t.decoder.Bytes(raw)
	return decoded, err == nil && !bytes.ContainsRune(decoded, utf8.RuneError)
}

func isASCII(text []byte) bool {
	for _, b := range text {
		if b >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// looksWestern tells Windows-1252, whose accents are scattered among ASCII
// letters, from other scripts' encodings, binary data and damaged UTF-8.
func looksWestern(raw []byte) bool {
	run := 0
	for i, b := range raw {
		if run++; b < utf8.RuneSelf || b == 0xa0 {
			run = 0
		}
		_, size := utf8.DecodeRune(raw[i:])
		if run > 3 || b < '\t' || charmap.Windows1252.DecodeByte(b) == utf8.RuneError || (size > 1 && (b == 0xc3 || b == 0xe2)) {
			return false
		}
	}
	return true
}
