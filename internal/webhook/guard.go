package webhook

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"
)

var (
	// special is what is neither public nor known to netip as private, loopback,
	// link-local or multicast.
	special = prefixes(
		"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4",
		"168.63.129.16/32",       // a cloud's service to its own machines
		"2001::/23", "2002::/16", // tunnels to any IPv4 address
	)
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
)

func prefixes(texts ...string) (parsed []netip.Prefix) {
	for _, text := range texts {
		parsed = append(parsed, netip.MustParsePrefix(text))
	}
	return parsed
}

func within(networks []netip.Prefix, ip netip.Addr) bool {
	return slices.ContainsFunc(networks, func(p netip.Prefix) bool { return p.Contains(ip) })
}

// guard makes a webhook's connections. It looks the name up itself and dials the
// very address that it has checked, so a name cannot change its meaning in between.
type guard struct {
	allowed []netip.Prefix
	lookUp  func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dial    func(ctx context.Context, network, address string) (net.Conn, error)
}

func (g guard) permits(ip netip.Addr) bool {
	switch ip = ip.Unmap().WithZone(""); {
	case within(g.allowed, ip):
		return true
	case nat64.Contains(ip):
		return g.permits(netip.AddrFrom4([4]byte(ip.AsSlice()[12:])))
	}
	return ip.IsGlobalUnicast() && !ip.IsPrivate() && !within(special, ip) && (ip.Is4() || globalIPv6.Contains(ip))
}

func (g guard) connect(ctx context.Context, network, address string) (conn net.Conn, err error) {
	// An address that never answers must leave time for the next.
	const patience = 5 * time.Second
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	ips, err := g.lookUp(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	// The refusal does not say what the name means inside the network.
	err = fmt.Errorf("%s is not a public address, and the server's --webhook-allow does not include it", host)
	for _, ip := range ips {
		if !g.permits(ip) {
			continue
		}
		attempt, cancel := context.WithTimeout(ctx, patience)
		conn, err = g.dial(attempt, network, net.JoinHostPort(ip.Unmap().String(), port))
		if cancel(); err == nil {
			break
		}
	}
	return conn, err
}

// transport is what webhooks are sent with. Unlike a client it follows no
// redirect, and it takes no proxy from the environment.
func (g guard) transport() *http.Transport {
	return &http.Transport{
		DialContext: g.connect, DisableCompression: true, TLSHandshakeTimeout: 10 * time.Second, MaxResponseHeaderBytes: 16 << 10,
		MaxIdleConns: 256, MaxIdleConnsPerHost: 256, IdleConnTimeout: 30 * time.Second,
	}
}
