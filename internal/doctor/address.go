package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/broker"
)

const (
	// mainListener is the one that the command line uses. Others are kafka-NAME.
	mainListener = "kafka"
	dialTimeout  = 3 * time.Second
	maxDials     = 256
)

// advertised gives the main listener's addresses to anyone, as /v1/server does.
func advertised(b *broker.Broker, all bool) (list []api.Advertised) {
	for _, node := range b.Brokers() {
		for _, name := range slices.Sorted(maps.Keys(node.Advertised)) {
			if name == mainListener || all && strings.HasPrefix(name, mainListener+"-") {
				list = append(list, api.Advertised{Node: int32(node.ID), Listener: name, Address: node.Advertised[name]})
			}
		}
	}
	return list
}

type probe struct {
	api.Advertised
	// cause is empty if the address will do.
	cause, evidence string
}

// Dial adds to d the advertised addresses that do not answer from this machine.
// serverHost is the name by which it reached the node that gave d. It sends nothing.
func Dial(ctx context.Context, d *api.Diagnosis, serverHost string) {
	probes := make([]probe, min(len(d.Advertised), maxDials))
	for i := range probes {
		probes[i].Advertised = d.Advertised[i]
	}
	if rest := len(d.Advertised) - len(probes); rest > 0 {
		d.NotExamined = append(d.NotExamined, fmt.Sprintf("The last %d advertised addresses.", rest))
	}
	each(probes, func(p *probe) { p.try(ctx, d.Advertised, serverHost) })

	good, bad := map[string]int{}, map[string]int{}
	for _, p := range probes {
		if p.cause == "" {
			good[p.Listener]++
		} else {
			bad[p.Listener]++
		}
	}
	usable := slices.ContainsFunc(probes, func(p probe) bool { return bad[p.Listener] == 0 })
	for _, name := range slices.Sorted(maps.Keys(bad)) {
		// With inside and outside listeners, no one place need reach them all.
		if usable && good[name] == 0 {
			d.NotExamined = append(d.NotExamined, fmt.Sprintf("The %s listener, which does not answer from here while another does. Run this where its clients are.", name))
			continue
		}
		for _, p := range probes {
			if p.Listener == name && p.cause != "" {
				d.Findings = append(d.Findings, p.problem(serverHost))
			}
		}
	}
	arrange(d)
}

func (p *probe) try(ctx context.Context, all []api.Advertised, serverHost string) {
	host, _, _ := net.SplitHostPort(p.Address)
	if isLoopback(host) && !isLoopback(serverHost) {
		p.cause, p.evidence = "It is a loopback address, which sends each client to the client's own machine.", "It was not dialled."
		return
	}
	if i := slices.IndexFunc(all, func(a api.Advertised) bool { return a.Address == p.Address && a.Node != p.Node }); i >= 0 {
		p.cause = "Each node needs an address of its own, since clients must choose between them. One name or load balancer for all cannot work."
		p.evidence = fmt.Sprintf("Node %d advertises the same.", all[i].Node)
		return
	}
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", p.Address)
	if err != nil {
		p.cause, p.evidence = whyUnreachable(err), fmt.Sprintf("From here: %v.", err)
		return
	}
	conn.Close()
}

func (p probe) problem(serverHost string) api.Problem {
	flag := "--advertise HOST"
	if p.Listener != mainListener {
		flag = "a new advertise for the " + p.Listener + " listener in its config file"
	}
	return api.Problem{
		Kind: api.KindAddress, Severity: api.Critical, Node: p.Node,
		Summary: fmt.Sprintf("Node %d sends Kafka clients to %s, where they cannot reach it from here.", p.Node, p.Address),
		Cause:   p.cause,
		Evidence: []string{p.evidence, fmt.Sprintf("The cluster did answer at %s. Whatever address a client is given, it goes on to those that the %s listener advertises.",
			serverHost, p.Listener)},
		Next: []api.Step{
			advise("Restart node %d with %s, naming it as its clients know it, or open the way to that address.", p.Node, flag),
			run("Then check again, from where the clients run.", "doctor", ""),
		},
	}
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

func whyUnreachable(err error) string {
	dial, _ := errors.AsType[*net.OpError](err)
	timeout, _ := errors.AsType[net.Error](err)
	switch {
	case errors.As(err, new(*net.DNSError)):
		return "Its name is not known here. It may be one that holds only inside a container or a private network."
	case timeout != nil && timeout.Timeout():
		return "Nothing comes back from it: a firewall drops the connection, the machine is off, or the process hangs."
	case dial != nil && dial.Op == "dial":
		return "No connection can be made: nothing listens there, the port is not published, or there is no route."
	}
	return "What answers there is not Millrace's HTTP port, which is " + api.DefaultPort + " by default."
}
