package selector

import (
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/millrace-io/millrace/internal/expr"
)

// path leads into a JSON document.
//
// gjson is given one step at a time, and only the kind of thing that the step
// fits, so that nothing in its own path language ever applies. It passes over
// nested values by counting brackets, so their depth costs no stack.
type path []step

type step struct {
	// opening is the bracket that the step leads into.
	opening, query string
}

func newPath(steps []expr.Step) (p path) {
	for _, s := range steps {
		if s.Index >= 0 {
			p = append(p, step{"[", strconv.Itoa(s.Index)})
		} else {
			p = append(p, step{"{", gjson.Escape(s.Field)})
		}
	}
	return p
}

// find returns NULL if the document lacks the path. It reads no further than the
// path's end, so it does not notice damage after that.
func (p path) find(document string) expr.Value {
	found := gjson.Result{Raw: strings.TrimLeft(document, " \t\r\n")}
	for _, s := range p {
		if !strings.HasPrefix(found.Raw, s.opening) {
			return expr.Value{}
		}
		found = gjson.Get(found.Raw, s.query)
	}
	switch found.Type {
	case gjson.String:
		return expr.TextValue(found.Str)
	case gjson.Number:
		return expr.NumberValue(found.Raw)
	case gjson.True, gjson.False:
		return expr.BoolValue(found.Type == gjson.True)
	case gjson.JSON:
		return expr.OpaqueValue()
	}
	return expr.Value{}
}
