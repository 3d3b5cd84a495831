//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// A product is a program that can be measured.
type product interface {
	name() string
	// prepare sets up an empty node, and returns its command line.
	prepare(ctx context.Context, c *cluster, n *node) ([]string, error)
	// ready says whether a node that answers Metadata would take messages.
	ready(ctx context.Context, n *node) bool
}

// node is one member of a cluster, on a loopback address of its own.
type node struct {
	*process
	id       int
	ip       string
	dir, log string
	argv     []string
	// probe asks this node alone.
	probe *kgo.Client
}

func (n *node) address() string { return net.JoinHostPort(n.ip, "9092") }

func (n *node) start() (err error) {
	n.process, err = startProcess(n.argv, n.log)
	return err
}

// metadata returns the node's view of the brokers and the topics named.
func (n *node) metadata(ctx context.Context, topics ...string) (*kmsg.MetadataResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{}
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return request.RequestWith(ctx, n.probe.SeedBrokers()[0])
}

// leaders counts a topic's partitions by the address that leads them, as the
// node sees it, with the leaderless under "". It is nil if the node cannot say.
func (n *node) leaders(ctx context.Context, topic string) map[string]int {
	response, err := n.metadata(ctx, topic)
	if err != nil || len(response.Topics) != 1 || response.Topics[0].ErrorCode != 0 {
		return nil
	}
	hosts, counts := map[int32]string{}, map[string]int{}
	for _, broker := range response.Brokers {
		hosts[broker.NodeID] = broker.Host
	}
	for _, partition := range response.Topics[0].Partitions {
		counts[hosts[partition.Leader]]++
	}
	return counts
}

// cluster is one or more nodes of a product.
type cluster struct {
	product  product
	founders int
	nodes    []*node
	// A node's address is prefix followed by firstHost plus its id.
	prefix      string
	firstHost   int
	dir, logDir string
	// probeOptions logs the probes in.
	probeOptions []kgo.Opt
	// These are set once Kafka is warmed up for transactions, and for share groups.
	hasTransacted, hasShared bool
}

// add makes room for one more node, and neither prepares nor starts it.
func (c *cluster) add() (*node, error) {
	id := len(c.nodes) + 1
	n := &node{
		id:  id,
		ip:  fmt.Sprintf("%s%d", c.prefix, c.firstHost+id),
		dir: filepath.Join(c.dir, fmt.Sprint(id)),
		log: filepath.Join(c.logDir, fmt.Sprintf("%s-%d.log", c.product.name(), id)),
	}
	// A stranger on this address would be measured, and lose its topics.
	listener, err := net.Listen("tcp", n.address())
	if err != nil {
		return nil, fmt.Errorf("%w: choose other addresses with -subnet", err)
	}
	listener.Close()
	options := append([]kgo.Opt{kgo.SeedBrokers(n.address()), kgo.DisableClientMetrics()}, c.probeOptions...)
	if n.probe, err = kgo.NewClient(options...); err != nil {
		return nil, err
	}
	c.nodes = append(c.nodes, n)
	return n, os.MkdirAll(n.dir, 0o755)
}

func (c *cluster) prepare(ctx context.Context, n *node) (err error) {
	n.argv, err = c.product.prepare(ctx, c, n)
	return err
}

// found starts the founders, and returns once they serve.
func (c *cluster) found(ctx context.Context) error {
	for range c.founders {
		if _, err := c.add(); err != nil {
			return err
		}
	}
	var preparing errgroup.Group
	for _, n := range c.nodes {
		preparing.Go(func() error { return c.prepare(ctx, n) })
	}
	if err := preparing.Wait(); err != nil {
		return err
	}
	for _, n := range c.nodes {
		if err := n.start(); err != nil {
			return err
		}
	}
	return c.awaitWhole(ctx)
}

// awaitWhole returns once every node is ready and sees every other.
func (c *cluster) awaitWhole(ctx context.Context) error {
	return await(ctx, c.product.name()+" to be ready", 2*time.Minute, 5*time.Millisecond, func() (bool, error) {
		if err := c.checkRunning(); err != nil {
			return false, err
		}
		for _, n := range c.nodes {
			response, err := n.metadata(ctx)
			if err != nil || len(response.Brokers) != len(c.nodes) || !c.product.ready(ctx, n) {
				return false, nil
			}
		}
		return true, nil
	})
}

func (c *cluster) checkRunning() error {
	for _, n := range c.nodes {
		if n.process == nil || !n.running() {
			return fmt.Errorf("node %d has stopped: see %s", n.id, n.log)
		}
	}
	return nil
}

// addresses returns the founders' Kafka addresses.
func (c *cluster) addresses() (addresses []string) {
	for _, n := range c.nodes[:c.founders] {
		addresses = append(addresses, n.address())
	}
	return addresses
}

// usage sums over the nodes.
func (c *cluster) usage() (total usage, err error) {
	for _, n := range c.nodes {
		u, failure := n.usage()
		total.cpuSeconds, total.peakMiB, err = total.cpuSeconds+u.cpuSeconds, total.peakMiB+u.peakMiB, errors.Join(err, failure)
	}
	return total, err
}

// destroy ends the nodes and deletes their data.
func (c *cluster) destroy() {
	for _, n := range c.nodes {
		n.probe.Close()
		if n.process != nil {
			n.kill()
		}
	}
	if err := os.RemoveAll(c.dir); err != nil {
		note("%v", err)
	}
}
