package logins_test

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/millrace-io/millrace/client"
	"github.com/millrace-io/millrace/internal/api"
)

// browser is the headers of a page's request, with a cookie if it has one.
func browser(cookie string, more http.Header) http.Header {
	header := http.Header{"User-Agent": {"Mozilla/5.0"}, "Cookie": {cookie}}
	maps.Copy(header, more)
	return header
}

func testCookies(t *testing.T, r rig) {
	own, password := http.Header{"Origin": {"https://" + r.HTTP}}, r.newUser("browsing", "admin")
	logIn := func(with api.NewSession) string {
		cookie := must(http.ParseSetCookie(r.want(200, browser("", own), "POST", "/v1/session", with).header.Get("Set-Cookie")))
		if !cookie.HttpOnly || !cookie.Secure || cookie.SameSite != http.SameSiteStrictMode {
			t.Errorf("got %+v", cookie)
		}
		r.secret(cookie.Value[strings.Index(cookie.Value, ".")+1:])
		return cookie.Name + "=" + cookie.Value
	}
	if got := parse[api.Session](r.want(200, browser("millrace_session=stale", nil), "GET", "/v1/session", nil)); !got.Auth || got.User != nil {
		t.Errorf("got %+v", got)
	}
	refusal := r.want(401, browser("", own), "POST", "/v1/session", api.NewSession{User: "browsing", Password: "wrong"})
	if asks := refusal.header.Values("WWW-Authenticate"); len(asks) != 1 || refusal.header.Get("Set-Cookie") != "" {
		t.Errorf("got %v", refusal.header)
	}

	credentials := api.NewSession{User: "browsing", Password: password}
	cookie, topic := logIn(credentials), api.NewTopic{Name: "browsed"}
	for _, foreign := range []http.Header{nil, {"Origin": {"https://evil.example"}}, {"Sec-Fetch-Site": {"same-site"}}} {
		r.want(403, browser(cookie, foreign), "POST", topicsPath, topic)
		r.want(403, browser(cookie, foreign), "GET", "/v1/namespaces/public/default/events?topic=browsed", nil)
		r.want(403, browser(cookie, foreign), "DELETE", "/v1/session", nil)
		r.want(403, browser("", foreign), "POST", "/v1/session", credentials)
	}
	r.want(201, browser(cookie, own), "POST", topicsPath, topic)
	r.want(401, browser(cookie+"A", own), "GET", topicsPath, nil)

	token := r.newToken("browsing", 0)
	byToken, ended := logIn(api.NewSession{Token: token.Token}), r.watchEnd(browser(cookie, own), "browsed")
	r.want(200, browser(cookie, own), "DELETE", "/v1/session", nil)
	ended("was revoked")
	r.want(401, browser(cookie, own), "GET", topicsPath, nil)
	r.want(200, browser(byToken, own), "GET", topicsPath, nil)
	r.asAdmin(200, "DELETE", userPath("browsing")+"/tokens/"+token.ID, nil)
	r.want(401, browser(byToken, own), "GET", topicsPath, nil)
}

func testUserRights(t *testing.T, r rig) {
	boss, clerk := basic("acme/boss", r.newUser("acme/boss", "admin")), basic("acme/clerk", r.newUser("acme/clerk", "reader"))
	r.newUser("outsider")
	if listed := r.want(200, boss, "GET", "/v1/users", nil).body; strings.Contains(listed, "outsider") || !strings.Contains(listed, "acme/clerk") {
		t.Errorf("a tenant's administrator sees %s", listed)
	}
	for _, name := range []string{"/outsider", "/nobody", "public/nobody", "nowhere/nobody"} {
		r.want(403, boss, "GET", userPath(name), nil)
		r.want(403, boss, "POST", userPath(name)+"/tokens", api.NewToken{})
		r.want(403, boss, "POST", "/v1/users", api.NewUser{Name: name})
	}
	r.want(404, boss, "PATCH", userPath("outsider"), api.UserChange{Password: new("mine")})
	r.want(400, boss, "POST", "/v1/users", api.NewUser{Name: "spy", Roles: []string{"admin@public"}})
	r.want(400, boss, "DELETE", userPath("boss"), nil)
	r.want(409, boss, "POST", "/v1/users", api.NewUser{Name: "clerk"})
	for _, bad := range []api.NewUser{{Name: "token"}, {Name: "a b"}, {Name: "acme/a/b"}, {Name: "/a"}, {Name: "a", Password: new("")}, {Name: "a", Password: new("a\x00b")}} {
		r.asAdmin(400, "POST", "/v1/users", bad)
	}

	r.want(403, clerk, "PATCH", userPath("clerk"), api.UserChange{Roles: []string{"admin"}})
	r.want(403, clerk, "POST", userPath("boss")+"/tokens", api.NewToken{})
	token := parse[api.Token](r.want(201, clerk, "POST", userPath("clerk")+"/tokens", api.NewToken{})).Token
	r.want(403, bearer(token), "POST", userPath("clerk")+"/tokens", api.NewToken{})
	r.want(403, bearer(token), "PATCH", userPath("clerk"), api.UserChange{Password: new("stolen")})
	r.want(200, clerk, "PATCH", userPath("clerk"), api.UserChange{Password: new("chosen")})
	r.want(200, basic("acme/clerk", "chosen"), "GET", userPath("clerk"), nil)

	// A change of roles reaches a client that is already logged in.
	c := must(client.New(client.Config{Server: r.HTTP, Namespace: "acme/prod", Token: client.Token(token), TLS: r.tls}))
	defer c.Close()
	if _, err := c.EnsureQueue(t.Context(), "filing", client.Terms{}); client.Code(err) != "denied" {
		t.Errorf("got %v", err)
	}
	r.want(200, boss, "PATCH", userPath("clerk"), api.UserChange{Roles: []string{"admin"}})
	if _, err := c.EnsureQueue(t.Context(), "filing", client.Terms{}); err != nil {
		t.Error(err)
	}
}
