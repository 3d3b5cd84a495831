package httpapi_test

import (
	"encoding/json"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-io/millrace/internal/api"
)

type document struct {
	Paths map[string]map[string]struct {
		Summary    string
		Parameters []struct {
			Name, In, Description string
			Schema                struct{ Type string }
		}
	}
	Components struct {
		Schemas map[string]struct{ Properties map[string]any }
	}
}

func readDocument(t *testing.T) (d document, text string) {
	w := httptest.NewRecorder()
	newHandler().ServeHTTP(w, newRequest("127.0.0.1", "GET", "/v1/openapi.json", ""))
	if err := json.Unmarshal(w.Body.Bytes(), &d); err != nil || len(d.Paths) == 0 {
		t.Fatalf("%v in %s", err, w.Body)
	}
	return d, w.Body.String()
}

func target(path string) string {
	path = strings.Replace(path, "{tenant}/{namespace}", "public/default", 1)
	return regexp.MustCompile(`{\w+}`).ReplaceAllString(path, "x")
}

// A route's refusals list the methods and the parameters that it really takes.
func TestOpenAPIDocumentMatchesTheRoutes(t *testing.T) {
	d, text := readDocument(t)
	for path, operations := range d.Paths {
		var methods []string
		for method, operation := range operations {
			method = strings.ToUpper(method)
			methods = append(methods, method)
			var names []string
			for _, p := range operation.Parameters {
				if p.In == "query" {
					names = append(names, p.Name)
				}
				if operation.Summary == "" || p.Schema.Type == "" || p.In == "query" && p.Description == "" {
					t.Errorf("%s %s or its %s is not described", method, path, p.Name)
				}
			}
			if strings.HasPrefix(path, "/v1/") {
				expect(t, newRequest("127.0.0.1", method, target(path)+"?unheard=1", ""), api.InvalidRequest, "takes ["+strings.Join(names, ", ")+"]")
			}
		}
		slices.Sort(methods)
		expect(t, newRequest("127.0.0.1", "TRACE", target(path), ""), api.MethodNotAllowed, "takes "+strings.Join(methods, ", "))
	}
	for _, ref := range regexp.MustCompile(`#/components/schemas/(\w*)`).FindAllStringSubmatch(text, -1) {
		if len(d.Components.Schemas[ref[1]].Properties) == 0 {
			t.Errorf("the schema %q has no fields", ref[1])
		}
	}
	if fields := d.Components.Schemas["NewQueue"].Properties; fields["partitions"] == nil || fields["lease"] == nil {
		t.Errorf("embedded fields are missing from %v", fields)
	}
}

func TestEveryRouteRefusesAnotherOrigin(t *testing.T) {
	d, _ := readDocument(t)
	for path, operations := range d.Paths {
		for method := range operations {
			if path != "/healthz" && path != "/readyz" {
				expect(t, newRequest("127.0.0.1", strings.ToUpper(method), target(path), "", "Origin: https://other.example"), api.ForbiddenOrigin, "")
			}
		}
	}
}
