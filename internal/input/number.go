package input

import (
	"net/netip"
	"strings"
	"unicode"
	"unicode/utf8"
)

func isNumber(cell string) bool { return parseNumber(cell, '.') != "" || parseNumber(cell, ',') != "" }

// isAmount reports whether cell is a number with a currency or per cent sign.
func isAmount(cell string) bool {
	bare := strings.TrimFunc(cell, func(r rune) bool { return r == '%' || unicode.Is(unicode.Sc, r) })
	return bare != cell && isNumber(strings.TrimSpace(bare))
}

// parseNumber returns cell as a JSON number with the same digits, given the
// decimal mark, or "". Codes that only resemble numbers are not numbers: 007,
// +4930123, 555 123 456, 12e3 and 192.168.100.200.
func parseNumber(cell string, mark byte) string {
	rest, negative := strings.CutPrefix(cell, "-")
	if !negative {
		rest, negative = strings.CutPrefix(cell, "\u2212")
	}
	plus := false
	if !negative {
		rest, plus = strings.CutPrefix(cell, "+")
	}

	whole, rest := cutDigits(rest)
	if len(whole) > 1 && whole[0] == '0' {
		return ""
	}
	var grouping rune
	if whole != "" && whole != "0" && len(whole) <= 3 {
		whole, rest, grouping = cutGroups(whole, rest, mark)
	}
	var fraction string
	if rest != "" && rest[0] == mark {
		if fraction, rest = cutDigits(rest[1:]); fraction == "" {
			return ""
		}
	}
	if fraction == "" && (whole == "" || plus || grouping == ' ' || (grouping == '.' && isAddress(cell))) {
		return ""
	}
	if rest != "" && (grouping != 0 || !isExponent(rest, fraction != "")) {
		return ""
	}

	if whole == "" {
		whole = "0"
	}
	if negative {
		whole = "-" + whole
	}
	if fraction != "" {
		return whole + "." + fraction + rest
	}
	return whole + rest
}

func cutDigits(text string) (digits, rest string) {
	n := 0
	for n < len(text) && '0' <= text[n] && text[n] <= '9' {
		n++
	}
	return text[:n], text[n:]
}

// cutGroups joins the groups of three digits that follow first.
func cutGroups(first, text string, mark byte) (whole, rest string, grouping rune) {
	separator, size := utf8.DecodeRuneInString(text)
	if separator == rune(mark) || !strings.ContainsRune(".,' \u00a0\u202f\u2019", separator) {
		return first, text, 0
	}
	digits, prefix := []byte(first), text[:size]
	for strings.HasPrefix(text, prefix) {
		group, after := cutDigits(text[size:])
		if len(group) != 3 {
			break
		}
		digits, text = append(digits, group...), after
	}
	return string(digits), text, separator
}

// isExponent wants a sign or a fraction, which a hexadecimal code has neither of.
func isExponent(text string, afterFraction bool) bool {
	if len(text) < 2 || (text[0] != 'e' && text[0] != 'E') {
		return false
	}
	text = text[1:]
	signed := text[0] == '+' || text[0] == '-'
	if signed {
		text = text[1:]
	}
	digits, rest := cutDigits(text)
	return (signed || afterFraction) && rest == "" && digits != "" && len(digits) <= 3
}

func isAddress(cell string) bool {
	_, err := netip.ParseAddr(cell)
	return err == nil
}
