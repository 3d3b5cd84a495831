package input

import (
	"errors"
	"io"
	"slices"
	"strings"
	"unicode"
)

// row is one row of a CSV table.
type row struct {
	line  int
	cells []string
}

// width returns the number of cells, less the empty ones at the end.
func (r row) width() int {
	n := len(r.cells)
	for n > 0 && r.cells[n-1] == "" {
		n--
	}
	return n
}

// filled returns the number of cells that are not empty.
func (r row) filled() (n int) {
	for _, cell := range r.cells {
		if cell != "" {
			n++
		}
	}
	return n
}

func (r row) hasNumber() bool { return slices.ContainsFunc(r.cells, isNumber) }

// readRow returns the next row that has anything in it.
//
// encoding/csv will not do: it bounds no row, refuses padding after a quoted
// cell, and takes 5" in a bare cell only by also letting an open quote swallow
// the rest of the file.
func readRow(source *lines, separator byte) (row, error) {
	for {
		first, err := source.next()
		if err != nil {
			return row{}, err
		}
		parser := rowParser{source: source, separator: separator, rest: string(first.text), line: first.number, bytes: len(first.text)}
		next, err := parser.parse()
		if err != nil || next.width() > 0 {
			return next, err
		}
	}
}

type rowParser struct {
	source    *lines
	separator byte
	rest      string // what is left of the current line
	line      int
	bytes     int
}

// parse drops the spaces around a cell, and keeps those within its quotes.
func (p *rowParser) parse() (row, error) {
	parsed := row{line: p.line}
	for more := true; more; {
		if len(parsed.cells) == MaxColumns {
			return row{}, errorAt(parsed.line, "it has more than the limit of %d cells", MaxColumns)
		}
		p.rest = strings.TrimLeftFunc(p.rest, func(r rune) bool { return r != rune(p.separator) && unicode.IsSpace(r) })
		if !strings.HasPrefix(p.rest, `"`) {
			var cell string
			cell, more = p.untilSeparator()
			parsed.cells = append(parsed.cells, cell)
			continue
		}
		opened := p.line
		cell, err := p.quoted()
		if err != nil {
			return row{}, err
		}
		var stray string
		if stray, more = p.untilSeparator(); stray != "" {
			return row{}, errorAt(opened, `cell %d has %s after its closing quote; within quotes, a quote is written ""`, len(parsed.cells)+1, quote(stray))
		}
		parsed.cells = append(parsed.cells, cell)
	}
	return parsed, nil
}

func (p *rowParser) untilSeparator() (text string, found bool) {
	end := strings.IndexByte(p.rest, p.separator)
	if end < 0 {
		return strings.TrimSpace(p.rest), false
	}
	text, p.rest = p.rest[:end], p.rest[end+1:]
	return strings.TrimSpace(text), true
}

// quoted reads a cell from its opening quote to its closing one. A line break
// within it becomes LF.
func (p *rowParser) quoted() (string, error) {
	var cell strings.Builder
	opened := p.line
	p.rest = p.rest[1:]
	for {
		text, rest, found := strings.Cut(p.rest, `"`)
		cell.WriteString(text)
		if found {
			var doubled bool
			if p.rest, doubled = strings.CutPrefix(rest, `"`); !doubled {
				return cell.String(), nil
			}
			cell.WriteByte('"')
			continue
		}
		next, err := p.source.next()
		if errors.Is(err, io.EOF) {
			return "", errorAt(opened, "a quote opens here and is never closed")
		} else if err != nil {
			return "", err
		}
		limit := p.source.text.maxLineBytes
		if p.bytes += 1 + len(next.text); p.bytes > limit {
			return "", errorAt(opened, "a quote opens here and is not closed within the limit of %d MiB", limit>>20)
		}
		cell.WriteByte('\n')
		p.rest, p.line = string(next.text), next.number
	}
}
