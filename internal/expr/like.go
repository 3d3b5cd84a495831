package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// These stand beside characters, and equal none.
const (
	anyCharacter rune = -1 - iota
	noEscape
	// strayByte is not UTF-8. It counts as a character.
	strayByte
)

// pattern is a LIKE pattern, cut at each %. The first run must start the text
// and the last must end it. Taking each of the others as early as possible is
// never wrong, so nothing is tried twice and matching takes linear time.
type pattern struct {
	first, last []rune
	middle      []run
	// open says that there is a %.
	open bool
}

// run is literal, unless it has a _. Then bit i of a character's mask says that
// it may stand in place i.
type run struct {
	literal string
	masks   map[rune]uint64
	wild    uint64
	length  int
}

func compilePattern(text string, escape rune) (*pattern, error) {
	runs, escaped := [][]rune{nil}, false
	for _, r := range text {
		switch {
		case escaped:
			escaped = false
		case r == escape:
			escaped = true
			continue
		case r == '%':
			runs = append(runs, nil)
			continue
		case r == '_':
			r = anyCharacter
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], r)
	}
	if escaped {
		return nil, errors.New("expected a character after the escape that ends this pattern")
	}
	p := &pattern{first: runs[0], open: len(runs) > 1}
	if !p.open {
		return p, nil
	}
	p.last = runs[len(runs)-1]
	for _, characters := range runs[1 : len(runs)-1] {
		if len(characters) > MaxLikeRun && slices.Contains(characters, anyCharacter) {
			return nil, fmt.Errorf("this pattern has a _ among more than %d characters between two %%", MaxLikeRun)
		}
		p.middle = append(p.middle, compileRun(characters))
	}
	return p, nil
}

func compileRun(characters []rune) run {
	if !slices.Contains(characters, anyCharacter) {
		return run{literal: string(characters)}
	}
	r := run{masks: map[rune]uint64{}, length: len(characters)}
	for i, c := range characters {
		if c == anyCharacter {
			r.wild |= 1 << i
		} else {
			r.masks[c] |= 1 << i
		}
	}
	return r
}

func character(r rune, size int) (rune, int) {
	if r == utf8.RuneError && size == 1 {
		return strayByte, size
	}
	return r, size
}

func (p *pattern) matches(text string) bool {
	for _, want := range p.first {
		c, size := character(utf8.DecodeRuneInString(text))
		if size == 0 || c != want && want != anyCharacter {
			return false
		}
		text = text[size:]
	}
	for i := len(p.last) - 1; i >= 0; i-- {
		c, size := character(utf8.DecodeLastRuneInString(text))
		if size == 0 || c != p.last[i] && p.last[i] != anyCharacter {
			return false
		}
		text = text[:len(text)-size]
	}
	for i := range p.middle {
		var found bool
		if text, found = p.middle[i].cut(text); !found {
			return false
		}
	}
	return p.open || text == ""
}

// cut returns what follows the run's first occurrence in text.
func (r *run) cut(text string) (after string, found bool) {
	if r.masks == nil {
		_, after, found = strings.Cut(text, r.literal)
		return after, found
	}
	// Bit i says that what has been read ends with the run's first i+1 places.
	for matched := uint64(0); text != ""; {
		c, size := character(utf8.DecodeRuneInString(text))
		text = text[size:]
		if matched = (matched<<1 | 1) & (r.masks[c] | r.wild); matched>>(r.length-1) != 0 {
			return text, true
		}
	}
	return "", false
}
