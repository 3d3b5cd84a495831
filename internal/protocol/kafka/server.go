// Package kafka serves the Kafka protocol by translating it to broker calls.
// Each request has a file, which opens with how it differs from Kafka's.
//
// A connection's requests take effect and are answered in the order sent. Most
// run one at a time on the goroutine that read them. Those that wait for a
// commit or for other clients are pipelined: they start on that goroutine, which
// then reads on, and a second goroutine answers them. Bytes that are not a
// request served here close the connection, as they do in Kafka.
package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/login"
	"github.com/millrace-io/millrace/internal/memory"
	"github.com/millrace-io/millrace/internal/operator"
	"github.com/millrace-io/millrace/internal/quota"
)

// DefaultMaxConnections is the default of Config.MaxConnections.
const DefaultMaxConnections = 10_000

// Listener is what differs from one listener to another.
type Listener struct {
	// TLS is nil for plain text.
	TLS *tls.Config
	// Namespace is for clients that select none. Empty leaves it to their login.
	Namespace string
}

// Config is what a Server needs. Broker, Operator and Logins are required.
type Config struct {
	Broker   *broker.Broker
	Operator *operator.Door
	Logins   *login.Service
	// Listeners is by name. One that is not listed has the zero Listener.
	Listeners map[string]Listener
	Logger    *slog.Logger
	Metrics   prometheus.Registerer
	// MaxConnections bounds the connections on all listeners. Any more are
	// closed at once.
	MaxConnections int
	// TransactionVersion is the transaction protocol that clients are told to
	// use, 1 or 2. Zero is 2.
	TransactionVersion int16
}

// Server is safe for concurrent use.
type Server struct {
	broker             *broker.Broker
	operator           *operator.Door
	logins             *login.Service
	listeners          map[string]Listener
	logger             *slog.Logger
	metrics            metrics
	apis               map[kmsg.Key]*api
	clusterID          uint64
	maxConnections     int64
	transactionVersion int16

	connections atomic.Int64
	// largeFrame is held by the one connection that is receiving a frame big
	// enough to crowd others out of the memory budget.
	largeFrame *memory.Pool
	// sessionPartitions counts the partitions in all fetch sessions.
	sessionPartitions atomic.Int64
	shares            shareSessions
	lastWarning       atomic.Int64 // Unix seconds

	mu      sync.Mutex // orders running.Add before Close's Wait
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

// New returns a server with no listeners.
func New(config Config) *Server {
	s := &Server{
		broker:             config.Broker,
		operator:           config.Operator,
		logins:             config.Logins,
		listeners:          config.Listeners,
		logger:             cmp.Or(config.Logger, slog.New(slog.DiscardHandler)),
		apis:               map[kmsg.Key]*api{},
		clusterID:          config.Broker.ClusterID(),
		maxConnections:     int64(cmp.Or(config.MaxConnections, DefaultMaxConnections)),
		transactionVersion: cmp.Or(config.TransactionVersion, 2),
		largeFrame:         memory.NewPool(1),
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.metrics = newMetrics(config.Metrics, s)
	for _, a := range served() {
		a.seconds = sync.OnceValue(func() prometheus.Observer { return s.metrics.seconds.WithLabelValues(a.key.Name()) })
		s.apis[a.key] = &a
	}
	return s
}

// Serve accepts connections until Close, then returns nil. Its clients are told
// the addresses that nodes advertise under listenerName. It closes listener.
func (s *Server) Serve(listener net.Listener, listenerName string) error {
	defer listener.Close()
	s.mu.Lock()
	if s.ctx.Err() != nil {
		s.mu.Unlock()
		return nil
	}
	s.running.Add(1)
	s.mu.Unlock()
	defer s.running.Done()
	defer context.AfterFunc(s.ctx, func() { listener.Close() })()

	for {
		socket, err := listener.Accept()
		switch {
		case err == nil:
			s.admit(socket, listenerName)
		case s.ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return fmt.Errorf("accept Kafka connections: %w", err)
		default: // such as too many open files, which passes
			s.warn("cannot accept a Kafka connection", "error", err)
			time.Sleep(50 * time.Millisecond)
		}
	}
}

func (s *Server) admit(socket net.Conn, listenerName string) {
	if s.connections.Add(1) > s.maxConnections {
		s.connections.Add(-1)
		s.dropped(socket, fmt.Errorf("%w: the limit is %d", errCrowded, s.maxConnections))
		socket.Close()
		return
	}
	s.running.Go(func() {
		defer socket.Close()
		defer s.connections.Add(-1)
		defer context.AfterFunc(s.ctx, func() { socket.Close() })()
		newConn(s, socket, listenerName).serve()
	})
}

// The reasons for which the server closes a connection.
var (
	errCrowded    = errors.New("too many connections")
	errMalformed  = errors.New("malformed request")
	errOversized  = errors.New("oversized request")
	errUnserved   = errors.New("unsupported request")
	errNoLogin    = errors.New("request before logging in")
	errHandshake  = errors.New("failed TLS handshake")
	errBadLogin   = errors.New("failed login")
	errLoginEnded = errors.New("login ended")
	errStalled    = errors.New("stalled")
	errUnacked    = errors.New("failed publish with acks=0")
)

// dropped reports why a connection ends, unless the client simply left.
func (s *Server) dropped(socket net.Conn, err error) {
	for _, reason := range []error{
		errCrowded, errMalformed, errOversized, errUnserved, errNoLogin, errHandshake, errBadLogin, errLoginEnded,
		errStalled, errUnacked, quota.ErrExceeded, quota.ErrThrottled,
	} {
		if errors.Is(err, reason) {
			s.metrics.dropped.WithLabelValues(reason.Error()).Inc()
			s.warn("closing a Kafka connection", "client", socket.RemoteAddr().String(), "error", err)
		}
	}
}

// warn logs one warning a second and the rest for debugging, so that a client
// cannot flood the log.
func (s *Server) warn(message string, args ...any) {
	level := slog.LevelDebug
	if now := time.Now().Unix(); s.lastWarning.Swap(now) != now {
		level = slog.LevelWarn
	}
	s.logger.Log(s.ctx, level, message, args...)
}

// Close closes the listeners and connections, and waits for their goroutines.
func (s *Server) Close() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.running.Wait()
}
