// Package console serves the web console's files.
//
// The pages are ES modules and style sheets, served as they are written. They
// hold no data and need no login: all that they show comes from the public HTTP
// API, under the visitor's own rights.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"
)

//go:embed web
var web embed.FS

// policy allows nothing inline, nothing from elsewhere and no framing. With no
// Trusted Types policy allowed, no string can be parsed as markup or run.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// mediaTypes is used in place of the system's, which may call a script plain text.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

type file struct {
	content    []byte
	media, tag string
}

// files has each file by the path of its URL.
var files = sync.OnceValue(func() map[string]file {
	all := map[string]file{}
	// What is embedded can always be read.
	_ = fs.WalkDir(web, "web", func(name string, _ fs.DirEntry, _ error) error {
		if media, served := mediaTypes[path.Ext(name)]; served {
			content, _ := web.ReadFile(name)
			sum := sha256.Sum256(content)
			all["/console"+strings.TrimPrefix(name, "web")] = file{content, media, fmt.Sprintf(`"%x"`, sum[:12])}
		}
		return nil
	})
	all["/"] = all["/console/index.html"]
	delete(all, "/console/index.html")
	return all
})

// Before serves the console at / and under /console/, and leaves every other
// request to api.
func Before(api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f, found := files()[r.URL.Path]
		if !found || r.Method != http.MethodGet && r.Method != http.MethodHead {
			api.ServeHTTP(w, r)
			return
		}
		header := w.Header()
		header.Set("Content-Type", f.media)
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		// A browser asks each time, so an upgrade never mixes old modules with new.
		header.Set("Cache-Control", "no-cache")
		header.Set("ETag", f.tag)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(f.content))
	})
}
