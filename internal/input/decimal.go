package input

import "strings"

// evidence is the first cell that is a number only with a decimal point, and the
// first that is one only with a decimal comma.
type evidence struct{ point, comma sighting }

// mark returns the decimal mark, or 0 if the evidence is missing or split.
func (e evidence) mark() byte {
	switch {
	case e.point.line > 0 && e.comma.line == 0:
		return '.'
	case e.comma.line > 0 && e.point.line == 0:
		return ','
	}
	return 0
}

// observe collects a row's evidence. In a comma-separated file "1,5" proves
// nothing, being as likely a list.
func (t *table) observe(r row) {
	if t.options.Decimal != 0 {
		return
	}
	for i, cell := range r.cells[:min(len(r.cells), len(t.columns))] {
		c := &t.columns[i]
		if c.isText || !strings.ContainsAny(cell, ".,") {
			continue
		}
		switch point, comma := parseNumber(cell, '.'), parseNumber(cell, ','); {
		case point != "" && comma == "":
			c.marks.point.record(r.line, cell)
			t.marks.point.record(r.line, cell)
		case comma != "" && point == "" && t.separator != ',':
			c.marks.comma.record(r.line, cell)
			t.marks.comma.record(r.line, cell)
		}
	}
}

// number returns cell as a JSON number, or "" if it is text.
func (t *table) number(c *column, line int, cell string) (string, error) {
	if c.isText {
		return "", nil
	}
	if t.options.Decimal != 0 {
		return parseNumber(cell, t.options.Decimal), nil
	}
	point := parseNumber(cell, '.')
	if !strings.ContainsAny(cell, ".,") || (t.separator == ',' && point == cell) {
		return point, nil
	}
	comma := parseNumber(cell, ',')
	note := func(format string, args ...any) {
		if !c.notedReading {
			c.notedReading = true
			t.notef(line, "%s in column %s "+format, append([]any{quote(cell), quote(c.name)}, args...)...)
		}
	}
	switch {
	case point == "" && comma == "":
		return "", nil
	case point == "" && t.separator == ',':
		note("is kept as text; --decimal comma reads it as %s", comma)
		return "", nil
	case c.marks.point.line > 0 && c.marks.comma.line > 0:
		return "", errorAt(line, "column %s has both a decimal point (%v) and a decimal comma (%v): choose with --decimal, or keep it as text with --text", quote(c.name), c.marks.point, c.marks.comma)
	}

	number := point
	switch t.markFor(c) {
	case 0:
		return "", errorAt(line, "%s in column %s could be %s or %s: choose with --decimal point or --decimal comma, or keep it as text with --text", quote(cell), quote(c.name), point, comma)
	case ',':
		number = comma
	}
	if number != cell && (comma != "" || strings.Contains(cell, ",")) {
		note("is read as %s; if that is wrong, give --decimal or --text", number)
	}
	return number, nil
}

// markFor returns the column's decimal mark, or else the one that the other
// columns agree on, reading ahead if none has shown it yet. It is 0 if unknown.
func (t *table) markFor(c *column) byte {
	if c.marks.mark() == 0 && t.marks.mark() == 0 {
		t.lines.lookAhead(func() {
			for c.marks.mark() == 0 && t.marks.mark() == 0 {
				next, err := readRow(t.lines, t.separator)
				if err != nil {
					return
				}
				t.observe(next)
			}
		})
	}
	if mark := c.marks.mark(); mark != 0 {
		return mark
	}
	return t.marks.mark()
}
