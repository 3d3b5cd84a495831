package input

import (
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

// sniffUTF16 names the byte order if head is UTF-16 without a mark. Latin text
// shows itself by a zero in every other byte. Other scripts show a two-byte line
// end, among bytes that make no sense as UTF-8.
func sniffUTF16(head []byte) string {
	name, most := "", 0
	for high, candidate := range []string{utf16BEName, utf16LEName} {
		latin, lineEnds := 0, 0
		for i := 0; i+1 < len(head); i += 2 {
			if low := head[i+1-high]; head[i+high] == 0 && low != 0 {
				latin++
				if low == '\n' || low == '\r' {
					lineEnds++
				}
			}
		}
		if latin > most && (latin*4 > len(head) || (lineEnds > 0 && isSenseless(head))) {
			name, most = candidate, latin
		}
	}
	return name
}

func isSenseless(head []byte) bool {
	controls := 0
	for _, b := range head {
		if b < '\t' {
			controls++
		}
	}
	return controls*4 > len(head) || (!utf8.Valid(head) && !looksWestern(head))
}

// fromUTF16 transforms UTF-16 to UTF-8. The library's decoder hides damage as
// U+FFFD; this one passes it on as a byte that UTF-8 forbids, so that its line is
// refused.
type fromUTF16 struct {
	transform.NopResetter
	order binary.ByteOrder
}

func (d fromUTF16) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		if len(dst)-written < utf8.UTFMax {
			return written, read, transform.ErrShortDst
		}
		r, size := d.decode(src[read:])
		if size == 0 && !atEOF {
			return written, read, transform.ErrShortSrc
		}
		if r < 0 {
			dst[written] = 0xff
			written++
		} else {
			written += utf8.EncodeRune(dst[written:], r)
		}
		read += max(size, 1)
	}
	return written, read, nil
}

// decode returns -1 for damage, and a size of 0 if src ends too soon to tell.
func (d fromUTF16) decode(src []byte) (r rune, size int) {
	if len(src) < 2 {
		return -1, 0
	}
	if r = rune(d.order.Uint16(src)); !utf16.IsSurrogate(r) {
		return r, 2
	}
	if len(src) < 4 {
		return -1, 0
	}
	if r = utf16.DecodeRune(r, rune(d.order.Uint16(src[2:]))); r == utf8.RuneError {
		return -1, 2
	}
	return r, 4
}
