package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
	"golang.org/x/text/width"

	"github.com/millrace-io/millrace/internal/words"
)

// wantsJSON reports whether -o json was given.
func (a *app) wantsJSON() bool { return a.output.value == "json" }

// printJSON writes one document to standard output.
func (a *app) printJSON(document any) error {
	encoder := newJSONEncoder(a.stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}

// printJSONRows writes one object a line to standard output.
func printJSONRows[Row any](a *app, rows []Row) error {
	out := bufio.NewWriter(a.stdout)
	encoder := newJSONEncoder(out)
	for _, row := range rows {
		if err := encoder.Encode(row); err != nil {
			return err
		}
	}
	return out.Flush()
}

func newJSONEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// notef writes a line for people to standard error.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintln(a.stderr, printable(fmt.Sprintf(format, args...)))
}

// table is rows of text in aligned columns.
type table struct{ rows [][]string }

// newTable starts a table, with a heading if any columns are named.
func newTable(columns ...string) *table {
	if len(columns) == 0 {
		return &table{}
	}
	return &table{rows: [][]string{columns}}
}

// add appends a row. An empty cell shows as a dash, so columns can be cut.
func (t *table) add(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		if row[i] = printable(fmt.Sprint(cell)); row[i] == "" {
			row[i] = "-"
		}
	}
	t.rows = append(t.rows, row)
}

// printTables writes tables to standard output, with a blank line between them.
func (a *app) printTables(tables ...*table) error { return writeTables(a.stdout, tables...) }

func writeTables(w io.Writer, tables ...*table) error {
	out := bufio.NewWriter(w)
	for i, t := range tables {
		if i > 0 {
			fmt.Fprintln(out)
		}
		t.write(out)
	}
	return out.Flush()
}

func (t *table) write(out io.Writer) {
	widths := map[int]int{}
	for _, row := range t.rows {
		for i, cell := range row {
			widths[i] = max(widths[i], displayWidth(cell))
		}
	}
	for _, row := range t.rows {
		for i, cell := range row {
			if i < len(row)-1 {
				cell += strings.Repeat(" ", widths[i]-displayWidth(cell)+2)
			}
			fmt.Fprint(out, cell)
		}
		fmt.Fprintln(out)
	}
}

// displayWidth returns how many columns of a terminal text takes.
func displayWidth(text string) (columns int) {
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Me):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			columns += 2
		default:
			columns++
		}
	}
	return columns
}

// printable escapes whatever in users' text could move the cursor, reorder a
// line or command the terminal.
func printable(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			out.WriteString(text[:size])
		} else {
			quoted := strconv.Quote(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return out.String()
}

// isTerminal reports whether a person is at the other end of a stream.
func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// byteSize formats a size for people.
func byteSize(bytes int64) string { return words.Bytes(bytes) }

// counted returns "1 message" or "2 messages".
func counted[N int | int32 | int64](n N, noun string) string { return words.Count(n, noun) }
