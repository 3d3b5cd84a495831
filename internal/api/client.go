// Package api is the /v1 HTTP API as both ends see it: its JSON types, its error
// codes and a client. It imports nothing of the server, so a change inside the
// server cannot change the wire by accident.
package api

import (
	"bytes"
	"context"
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
)

// DefaultPort is where a node serves HTTP unless told otherwise.
const DefaultPort = "8080"

const (
	dialTimeout = 5 * time.Second
	// callTimeout is longer than the server's own, whose error says more.
	callTimeout      = 40 * time.Second
	maxResponseBytes = 256 << 20
)

// ErrUnreachable means that no Millrace server answered.
var ErrUnreachable = errors.New("no Millrace server answers")

// Client calls one node, about one namespace. It is safe for concurrent use,
// and keeps no connection between calls, so it needs no closing.
type Client struct {
	base      string
	namespace string // escaped for a path
	http      *http.Client
}

// NewClient returns a client for server, which is HOST, HOST:PORT or a URL.
func NewClient(server, namespace string) (*Client, error) {
	base, err := baseURL(server)
	if err != nil {
		return nil, err
	}
	tenant, name, _ := strings.Cut(namespace, "/")
	if tenant == "" || name == "" || strings.Contains(name, "/") {
		return nil, fmt.Errorf("%q is not a namespace: write tenant/namespace, such as public/default", namespace)
	}
	return &Client{base: base, namespace: escape(tenant) + "/" + escape(name), http: &http.Client{
		Timeout: callTimeout,
		Transport: &http.Transport{
			Proxy:             http.ProxyFromEnvironment,
			DialContext:       (&net.Dialer{Timeout: dialTimeout}).DialContext,
			DisableKeepAlives: true,
		},
		// Following a redirect would turn a change into a GET that succeeds.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// KeepConnections has the client reuse connections, until the function that it returns
// closes them. Call it before any other method.
func (c *Client) KeepConnections() (closeIdle func()) {
	transport := c.http.Transport.(*http.Transport)
	transport.DisableKeepAlives, transport.MaxIdleConnsPerHost, transport.IdleConnTimeout = false, 64, time.Minute
	return transport.CloseIdleConnections
}

func baseURL(server string) (string, error) {
	address := server
	if !strings.Contains(address, "://") {
		if ip, err := netip.ParseAddr(strings.Trim(address, "[]")); err == nil {
			address = net.JoinHostPort(ip.String(), DefaultPort)
		} else if !strings.ContainsAny(address, ":/") {
			address += ":" + DefaultPort
		}
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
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
	resp, err := c.http.Do(req)
	if err != nil {
		if ctx.Err() != nil {
			return response, context.Cause(ctx)
		}
		// The outer error only repeats the URL.
		return response, fmt.Errorf("%w at %s: %w", ErrUnreachable, c.base, errors.Unwrap(err))
	}
	defer resp.Body.Close()

	if resp.StatusCode/100 != 2 {
		return response, c.refusal(resp)
	}
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxResponseBytes)).Decode(&response); err != nil {
		if ctx.Err() != nil {
			return response, context.Cause(ctx)
		}
		return response, fmt.Errorf("%w at %s: the answer is not the API's JSON: %w", ErrUnreachable, c.base, err)
	}
	return response, nil
}

func (c *Client) refusal(resp *http.Response) error {
	var failure Failure
	if json.NewDecoder(io.LimitReader(resp.Body, maxResponseBytes)).Decode(&failure) != nil || failure.Error == nil || failure.Error.Message == "" {
		return fmt.Errorf("%w at %s: something else answered with status %d", ErrUnreachable, c.base, resp.StatusCode)
	}
	return failure.Error
}
