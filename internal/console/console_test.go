package console

import (
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"testing"
)

func fetch(method, url, tag string) *httptest.ResponseRecorder {
	request, answer := httptest.NewRequest(method, url, nil), httptest.NewRecorder()
	request.Header.Set("If-None-Match", tag)
	Before(http.NotFoundHandler()).ServeHTTP(answer, request)
	return answer
}

func TestEveryFileIsReachedFromThePageAndServedUnderThePolicy(t *testing.T) {
	reference := regexp.MustCompile(`(?m)(?:href|src)="([^"]+)"|^import .* from '(.+)';$`)
	seen := map[string]bool{"/": true}
	for pending := []string{"/"}; len(pending) > 0; pending = pending[1:] {
		answer := fetch(http.MethodGet, pending[0], "")
		if answer.Code != http.StatusOK || answer.Header().Get("Content-Security-Policy") != policy {
			t.Fatalf("%s: status %d, with %v", pending[0], answer.Code, answer.Header())
		}
		for _, found := range reference.FindAllStringSubmatch(answer.Body.String(), -1) {
			if url := path.Join(path.Dir(pending[0]), found[1]+found[2]); !seen[url] {
				seen[url], pending = true, append(pending, url)
			}
		}
	}
	for url := range files() {
		if !seen[url] {
			t.Errorf("nothing uses %s", url)
		}
	}
}

func TestAnUnchangedFileIsNotSentAgain(t *testing.T) {
	tag := fetch(http.MethodGet, "/console/main.js", "").Header().Get("ETag")
	if same, other := fetch(http.MethodGet, "/console/main.js", tag), fetch(http.MethodGet, "/", tag); same.Code != http.StatusNotModified || other.Code != http.StatusOK {
		t.Errorf("the file with that tag has status %d, and another %d", same.Code, other.Code)
	}
}

func TestOtherRequestsAreLeftToTheAPI(t *testing.T) {
	for _, r := range [][2]string{{http.MethodPost, "/"}, {http.MethodGet, "/console/"}, {http.MethodGet, "/console/../console.go"}, {http.MethodGet, "/v1/status"}} {
		if answer := fetch(r[0], r[1], ""); answer.Code != http.StatusNotFound {
			t.Errorf("%s has status %d", r, answer.Code)
		}
	}
}
