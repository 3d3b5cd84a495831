//go:build linux

package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/bench"
	"github.com/millrace-io/millrace/internal/secret"
)

const (
	quotaBytesPerSecond = 10_000_000
	overOffer           = 10
	// noisyWarmUp lets the saved-up second be spent, and the brokers' shares settle.
	noisyWarmUp = 3 * time.Second
)

const (
	noisyRate         metric = "the noisy tenant's MB/s"
	quotaError        metric = "away from its quota, %"
	aloneP99          metric = "alone, publish p99, ms"
	neighbourSlowdown metric = "the neighbour's slowdown, times"
)

func neighbourRow() row {
	return row{
		name: "neighbour", nodes: 3, rounds: 3, servers: []server{theMillrace}, measure: measureNeighbour,
		what:    fmt.Sprintf("a tenant offers %d times its quota of %d MB/s, beside one with %s", overOffer, quotaBytesPerSecond/1_000_000, steady()),
		targets: []target{within(quotaError, 10), within(neighbourSlowdown, 2)},
	}
}

// withLogins is Millrace with --auth, since a login is what gives a client its tenant.
type withLogins struct {
	millrace
	password string
}

func (m withLogins) prepare(ctx context.Context, c *cluster, n *node) ([]string, error) {
	file := filepath.Join(c.dir, fmt.Sprint("password-", n.id))
	argv, err := m.millrace.prepare(ctx, c, n)
	return append(argv, "--auth", "--admin-password-file", file), cmp.Or(err, os.WriteFile(file, []byte(m.password), 0o600))
}

func (m withLogins) as(user string) []kgo.Opt {
	return []kgo.Opt{kgo.SASL(plain.Auth{User: user, Pass: m.password}.AsMechanism())}
}

// addTenants makes the tenants quiet and noisy, each with a user called app.
func (m withLogins) addTenants(ctx context.Context, n *node) error {
	admin, err := api.NewClientAs(n.ip, "public/default", api.Login{User: "admin", Password: secret.New(m.password)})
	if err != nil {
		return err
	}
	for _, tenant := range []string{"quiet", "noisy"} {
		_, badTenant := admin.CreateTenant(ctx, api.Tenant{Name: tenant})
		_, badNamespace := admin.CreateNamespace(ctx, api.Namespace{Name: tenant + "/bench"})
		_, badUser := admin.CreateUser(ctx, api.NewUser{Name: tenant + "/app", Namespace: tenant + "/bench", Roles: []string{"admin"}, Password: &m.password})
		if err := cmp.Or(badTenant, badNamespace, badUser); err != nil {
			return err
		}
	}
	_, err = admin.ChangeQuota(ctx, "tenant", "noisy", api.QuotaChange{Set: map[string]int64{"bytesIn": quotaBytesPerSecond}})
	return err
}

func measureNeighbour(ctx context.Context, l *lab, s server) (sample, error) {
	m := withLogins{l.millrace, rand.Text()}
	c := &cluster{
		product: m, founders: 3, prefix: fmt.Sprintf("127.0.%d.", l.subnet), probeOptions: m.as("admin"),
		dir: filepath.Join(l.dataDir, m.name()), logDir: l.outDir,
	}
	defer c.destroy()
	if err := c.found(ctx); err != nil {
		return nil, err
	}
	if err := m.addTenants(ctx, c.nodes[0]); err != nil {
		return nil, err
	}
	syscall.Sync()

	quiet := s.load(c, steady())
	quiet.ClientOptions, quiet.WarmUp, quiet.Duration = m.as("quiet/app"), time.Second, cmp.Or(l.duration, 7*time.Second)
	alone, err := bench.Run(ctx, quiet)
	if err != nil {
		return nil, err
	}

	quiet.WarmUp = noisyWarmUp
	noisy, stop := s.load(c, steady()), make(chan struct{})
	noisy.Rate = overOffer * quotaBytesPerSecond / noisy.MessageBytes
	noisy.ClientOptions, noisy.Duration, noisy.Stop = m.as("noisy/app"), time.Hour, stop
	var acknowledged []bench.Progress
	noisy.OnProgress = func(p bench.Progress) {
		if p.Elapsed >= noisyWarmUp && p.Elapsed < noisyWarmUp+quiet.Duration+time.Second/2 {
			acknowledged = append(acknowledged, p)
		}
	}
	var loads errgroup.Group
	loads.Go(func() error {
		_, err := bench.Run(ctx, noisy)
		return err
	})
	beside, err := bench.Run(ctx, quiet)
	close(stop)
	if err := errors.Join(err, loads.Wait(), c.checkRunning()); err != nil {
		return nil, err
	}
	heldTo := slope(acknowledged) * float64(noisy.MessageBytes)
	return sample{
		noisyRate: heldTo / 1e6, quotaError: 100 * math.Abs(heldTo/quotaBytesPerSecond-1),
		aloneP99: alone.Publish.P99, publishP99: beside.Publish.P99, neighbourSlowdown: beside.Publish.P99 / alone.Publish.P99,
		unsent: float64(alone.Unsent + beside.Unsent),
	}, nil
}

// slope fits a line to the messages acknowledged, since a client that is held back
// sends them in a few large requests, and a difference of two counts would be coarse.
func slope(points []bench.Progress) (perSecond float64) {
	var n, t, y, tt, ty float64
	for _, p := range points {
		at, count := p.Elapsed.Seconds(), float64(p.Acknowledged)
		n, t, y, tt, ty = n+1, t+at, y+count, tt+at*at, ty+at*count
	}
	return (n*ty - t*y) / (n*tt - t*t)
}
