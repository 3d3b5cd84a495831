// Package api is the /v1 HTTP API as both ends see it: its JSON types, its error
// codes and a client. It imports nothing of the server, so a change inside the
// server cannot change the wire by accident.
package api

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"go.opentelemetry.io/otel/propagation"
)

// DefaultPort is where a node serves HTTP unless told otherwise.
const DefaultPort = "8080"

const (
	dialTimeout = 5 * time.Second
	// callTimeout is longer than the server's own, whose error says more.
	callTimeout      = 40 * time.Second
	throttlePatience = 30 * time.Second
	maxResponseBytes = 256 << 20
	maxRefusalBytes  = 1 << 20
)

// ErrUnreachable means that no Millrace server answered.
var ErrUnreachable = errors.New("no Millrace server answers")

// Client calls one node, about one namespace. It is safe for concurrent use,
// and keeps no connection between calls, so it needs no closing.
type Client struct {
	base      string
	namespace string // escaped for a path
	login     Login
	http      *http.Client
}

// NewClient returns a client for server, which is HOST, HOST:PORT or a URL.
func NewClient(server, namespace string) (*Client, error) {
	return NewClientAs(server, namespace, Login{})
}

// NewClientAs is NewClient with a login.
func NewClientAs(server, namespace string, login Login) (*Client, error) {
	base, err := baseURL(server, login.TLS != nil)
	if err != nil {
		return nil, err
	}
	tenant, name, _ := strings.Cut(namespace, "/")
	if tenant == "" || name == "" || strings.Contains(name, "/") {
		return nil, fmt.Errorf("%q is not a namespace: write tenant/namespace, such as public/default", namespace)
	}
	return &Client{base: base, namespace: escape(tenant) + "/" + escape(name), login: login, http: &http.Client{
		Timeout: callTimeout,
		Transport: authorizing{&http.Transport{
			Proxy:             http.ProxyFromEnvironment,
			DialContext:       (&net.Dialer{Timeout: dialTimeout}).DialContext,
			TLSClientConfig:   login.TLS,
			DisableKeepAlives: true,
		}, login},
		// Following a redirect would turn a change into a GET that succeeds.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// KeepConnections has the client reuse connections, until the function that it returns
// closes them. Call it before any other method.
func (c *Client) KeepConnections() (closeIdle func()) {
	transport := c.http.Transport.(authorizing).Transport
	transport.DisableKeepAlives, transport.MaxIdleConnsPerHost, transport.IdleConnTimeout = false, 64, time.Minute
	return transport.CloseIdleConnections
}

// Login returns what the client logs in with.
func (c *Client) Login() Login { return c.login }

// Namespace returns the client's tenant/namespace.
func (c *Client) Namespace() string {
	namespace, _ := url.PathUnescape(c.namespace) // It was escaped here.
	return namespace
}

func baseURL(server string, secure bool) (string, error) {
	if strings.Contains(server, "@") {
		return "", errors.New("a server's address cannot hold a user or a password: give those apart from it")
	}
	address := server
	if !strings.Contains(address, "://") {
		if ip, err := netip.ParseAddr(strings.Trim(address, "[]")); err == nil {
			address = net.JoinHostPort(ip.String(), DefaultPort)
		} else if !strings.ContainsAny(address, ":/") {
			address += ":" + DefaultPort
		}
		scheme := "http://"
		if secure {
			scheme = "https://"
		}
		address = scheme + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") || u.RawQuery != "" || u.Fragment != "" {
		return "", fmt.Errorf("%q is not a server's address: write HOST, HOST:PORT or an http or https URL", server)
	}
	return strings.TrimRight(u.String(), "/"), nil
}

// escape makes a name one segment of a path, even if it is "." or "..".
func escape(name string) string {
	if name == "." || name == ".." {
		return strings.Repeat("%2E", len(name))
	}
	return url.PathEscape(name)
}

// call sends request, unless it is nil, and decodes the answer. Of a Message it
// sends the value alone. A refusal is returned as an *Error.
func call[Response any](ctx context.Context, c *Client, method, path string, request any) (response Response, err error) {
	raw, isRaw := request.(Message)
	body, media := []byte(raw.Value), raw.ContentType
	if request != nil && !isRaw {
		media = "application/json"
		if body, err = json.Marshal(request); err != nil {
			return response, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return response, err
	}
	if media != "" {
		req.Header.Set("Content-Type", media)
	}
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(req.Header))
	resp, err := c.send(req)
	if err != nil {
		if ctx.Err() != nil {
			return response, context.Cause(ctx)
		}
		return response, err
	}
	defer resp.Body.Close()
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxResponseBytes)).Decode(&response); err != nil {
		if ctx.Err() != nil {
			return response, context.Cause(ctx)
		}
		return response, fmt.Errorf("%w at %s: the answer is not the API's JSON: %w", ErrUnreachable, c.base, err)
	}
	return response, nil
}

// send returns a response only if it is a success. It repeats a request that a quota
// has turned away, which did nothing, for as long as throttlePatience.
func (c *Client) send(req *http.Request) (*http.Response, error) {
	for giveUp := time.Now().Add(throttlePatience); ; {
		resp, err := c.http.Do(req)
		if err != nil {
			return nil, c.unreached(errors.Unwrap(err)) // The outer error only repeats the URL.
		}
		if resp.StatusCode/100 == 2 {
			return resp, nil
		}
		refusal := c.refusal(resp)
		resp.Body.Close()
		wait, _ := time.ParseDuration(resp.Header.Get("Retry-After") + "s") // It is 0 if there is none.
		if !HasCode(refusal, Throttled) || wait <= 0 || wait > time.Until(giveUp) {
			return nil, refusal
		}
		select {
		case <-time.After(wait):
		case <-req.Context().Done():
			return nil, refusal
		}
		req = req.Clone(req.Context())
		if req.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
}

// unreached says why a request got no answer.
func (c *Client) unreached(err error) error {
	if own, ok := errors.AsType[tokenError](err); ok {
		return own
	}
	alert, _ := errors.AsType[*net.OpError](err)
	if errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, new(tls.RecordHeaderError)) || errors.Is(err, http.ErrSchemeMismatch) ||
		(alert != nil && alert.Op == "remote error") {
		return fmt.Errorf("%w to %s: %w", ErrTLS, c.base, err)
	}
	return fmt.Errorf("%w at %s: %w", ErrUnreachable, c.base, err)
}

func (c *Client) refusal(resp *http.Response) error {
	var failure Failure
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxRefusalBytes)) // What is cut short will not parse.
	if bytes.HasPrefix(body, []byte("Client sent an HTTP request to an HTTPS server")) {
		return fmt.Errorf("%w to %s: it serves TLS, so its address begins with https://", ErrTLS, c.base)
	}
	if json.Unmarshal(body, &failure) != nil || failure.Error == nil || failure.Error.Message == "" {
		return fmt.Errorf("%w at %s: something else answered with status %d", ErrUnreachable, c.base, resp.StatusCode)
	}
	return failure.Error
}
