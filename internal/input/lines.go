package input

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// line is one line of input, without its ending.
type line struct {
	number int
	text   []byte
}

// splitter cuts a stream into lines. If the first ends in LF or CRLF, a CR within
// a later one is part of its text; otherwise any of the three ends a line.
type splitter struct {
	source   *bufio.Reader
	maxBytes int
	number   int
	onlyLF   bool
	keepCR   bool
	afterCR  bool // the last line ended in CR, which may be half of a CRLF
}

func (s *splitter) next() (line, error) {
	var text []byte
	for {
		// Asking for one byte takes what has arrived and waits for no more.
		if _, err := s.source.Peek(1); err != nil {
			if errors.Is(err, io.EOF) && len(text) > 0 {
				return s.finish(text)
			}
			return line{}, err
		}
		chunk, _ := s.source.Peek(s.source.Buffered())
		if s.afterCR {
			if s.afterCR = false; chunk[0] == '\n' {
				s.onlyLF = s.onlyLF || s.number == 1
				s.skip(1)
				continue
			}
		}
		end := s.indexEnd(chunk)
		if end < 0 {
			// The byte of slack is for the CR of a CRLF.
			if text = append(text, chunk...); len(text) > s.maxBytes+1 {
				return s.finish(text)
			}
			s.skip(len(chunk))
			continue
		}
		text = append(text, chunk[:end]...)
		s.afterCR = chunk[end] == '\r'
		s.onlyLF = s.onlyLF || (s.number == 0 && !s.afterCR)
		s.skip(end + 1)
		return s.finish(text)
	}
}

func (s *splitter) indexEnd(chunk []byte) int {
	if s.onlyLF {
		return bytes.IndexByte(chunk, '\n')
	}
	return bytes.IndexAny(chunk, "\r\n")
}

// skip drops bytes that are already buffered, which cannot fail.
func (s *splitter) skip(n int) { _, _ = s.source.Discard(n) }

func (s *splitter) finish(text []byte) (line, error) {
	s.number++
	if !s.keepCR {
		text = bytes.TrimSuffix(text, []byte("\r"))
	}
	if len(text) > s.maxBytes {
		return line{}, errorAt(s.number, "it is longer than the limit of %d MiB", s.maxBytes>>20)
	}
	return line{number: s.number, text: text}, nil
}

const (
	// maxLookAheadBytes bounds the lines that are held to be read again.
	maxLookAheadBytes = 1 << 20
	// heldLineBytes is what holding a line costs beside its text.
	heldLineBytes = 64
)

// lines is decoded lines, which can be read ahead and then read again.
type lines struct {
	text *text
	err  error // why there is no line after those held

	held       []line
	position   int // in held, of the next line
	depth      int // of calls to lookAhead
	aheadBytes int
}

func (l *lines) next() (line, error) {
	if l.depth > 0 && l.aheadBytes > maxLookAheadBytes {
		return line{}, io.EOF
	}
	if l.position == len(l.held) {
		if l.err != nil {
			return line{}, l.err
		}
		var read line
		if read, l.err = l.text.next(); l.err != nil || l.depth == 0 {
			return read, l.err
		}
		l.held = append(l.held, read)
	}
	read := l.held[l.position]
	if l.depth == 0 {
		l.held[0], l.held = line{}, l.held[1:]
	} else {
		l.position++
		l.aheadBytes += len(read.text) + heldLineBytes
	}
	return read, nil
}

// lookAhead runs look, and then goes back. look sees the input end at the bound,
// and may ignore errors: they are met again.
func (l *lines) lookAhead(look func()) {
	position, aheadBytes := l.position, l.aheadBytes
	l.depth++
	look()
	l.depth--
	l.position, l.aheadBytes = position, aheadBytes
}

// skipWhile drops lines up to the first that skip does not want dropped.
func (l *lines) skipWhile(skip func(line) bool) {
	for {
		var drop bool
		l.lookAhead(func() {
			next, err := l.next()
			drop = err == nil && skip(next)
		})
		if !drop {
			return
		}
		_, _ = l.next() // just seen to succeed
	}
}
