package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace-io/millrace/internal/memory"
)

const (
	headerTimeout = 10 * time.Second
	// replyTimeout stops a caller that has hung from holding a reply's memory.
	replyTimeout = 30 * time.Second
	// serverIdleTimeout exceeds clientIdleTimeout, so that a connection is
	// never closed just as a call is sent on it.
	serverIdleTimeout = 2 * clientIdleTimeout
)

// Server answers calls from other nodes.
type Server struct {
	http     *http.Server
	ctx      context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup
	stranger atomic.Uint64
	trust    *Trust

	mu        sync.RWMutex
	clusterID uint64
	routes    map[string]route
	other     http.Handler
	closed    bool
}

type route struct {
	open  bool
	serve func(http.ResponseWriter, *http.Request) error
}

// NewServer returns a server for the given cluster. A node that does not know
// its cluster yet passes 0, and calls SetCluster when it does.
func NewServer(clusterID uint64, logger *slog.Logger) *Server {
	s := &Server{clusterID: clusterID, routes: map[string]route{}, other: http.NotFoundHandler()}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.http = &http.Server{
		Handler:           http.HandlerFunc(s.dispatch),
		Protocols:         new(http.Protocols),
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       serverIdleTimeout,
		MaxHeaderBytes:    16 << 10,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
	s.http.Protocols.SetHTTP1(true)
	s.http.Protocols.SetUnencryptedHTTP2(true)
	return s
}

// Share passes every request that is not one of this package's calls to other,
// so that etcd needs no port of its own.
func (s *Server) Share(other http.Handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.other = other
}

// Require admits only the nodes that trust vouches for, to calls and to the handler
// given to Share. Call it before Serve.
func (s *Server) Require(trust *Trust) { s.trust = trust }

// SetCluster changes the cluster whose calls are accepted.
func (s *Server) SetCluster(id uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clusterID = id
}

// CalledBy returns a cluster whose nodes called before the server had one, or 0.
func (s *Server) CalledBy() uint64 { return s.stranger.Load() }

// Serve answers calls on l until Close, after which it returns nil.
func (s *Server) Serve(l net.Listener) error {
	if err := s.http.Serve(gate{l, s.trust}); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Close closes listeners, connections and streams, cancels the handlers'
// contexts, and waits for them to return.
func (s *Server) Close() {
	_ = s.http.Close() // It fails only if a listener was closed already.
	s.EndCalls()
}

// EndCalls is Close for calls and streams alone: the handler given to Share
// goes on serving.
func (s *Server) EndCalls() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.cancel()
	s.running.Wait()
}

func (s *Server) dispatch(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get(versionHeader) == "" {
		s.mu.RLock()
		other := s.other
		s.mu.RUnlock()
		other.ServeHTTP(w, r)
		return
	}
	route, err := s.admit(r)
	if err != nil {
		writeFailure(w, statusRefused, err)
		return
	}
	defer s.running.Done()
	defer crashOnPanic()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	interrupted := make(chan struct{})
	stop := context.AfterFunc(s.ctx, func() {
		defer close(interrupted)
		// A caller that has hung must not hold up the stop.
		control := http.NewResponseController(w)
		_ = control.SetReadDeadline(time.Now())
		_ = control.SetWriteDeadline(time.Now())
		cancel()
	})
	if err := route.serve(w, r.WithContext(ctx)); err != nil {
		writeFailure(w, statusFailed, err)
	}
	if !stop() {
		<-interrupted
	}
}

// admit finds the call's handler and counts it as running.
func (s *Server) admit(r *http.Request) (route, error) {
	name := strings.TrimPrefix(r.URL.Path, "/")
	s.mu.RLock()
	defer s.mu.RUnlock()
	found, ok := s.routes[name]
	theirVersion, theirCluster := r.Header.Get(versionHeader), r.Header.Get(clusterHeader)
	switch {
	case theirVersion != version:
		return route{}, fmt.Errorf("%w: it has %q and the caller has %q", ErrWrongVersion, version, theirVersion)
	case s.closed:
		return route{}, errors.New("it is stopping")
	case found.open:
	case theirCluster != formatCluster(s.clusterID) && s.clusterID == 0:
		if id, err := strconv.ParseUint(theirCluster, 16, 64); err == nil {
			s.stranger.Store(id)
		}
		return route{}, errors.New("it has not joined a cluster yet")
	case theirCluster != formatCluster(s.clusterID):
		return route{}, fmt.Errorf("%w: it is in %s and the caller is in %s", ErrWrongCluster, formatCluster(s.clusterID), theirCluster)
	case !ok:
		return route{}, errors.New("it does not serve this call, or is still starting")
	}
	s.running.Add(1)
	return found, nil
}

// crashOnPanic undoes net/http's recovery: a handler that has found an
// invariant broken must stop the process, not one connection.
func crashOnPanic() {
	if cause := recover(); cause != nil {
		report := fmt.Sprintf("%v\n\n%s", cause, debug.Stack())
		go panic(report)
		select {}
	}
}

func (s *Server) add(name string, r route) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.routes[name]; ok {
		panic(fmt.Sprintf("rpc: call %q is registered twice", name))
	}
	s.routes[name] = r
}

func register[Req any](s *Server, name string, open bool, serve func(context.Context, http.ResponseWriter, Req) error) {
	s.add(name, route{open: open, serve: func(w http.ResponseWriter, r *http.Request) error {
		// Reading to the end is what lets net/http notice a caller that leaves.
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxJSONBytes))
		var req Req
		if err == nil {
			err = json.Unmarshal(body, &req)
		}
		if err != nil {
			return fmt.Errorf("read the request of %s: %w", name, err)
		}
		return serve(r.Context(), w, req)
	}})
}

// reply sends body. The caller notices a broken connection, so errors are dropped.
func reply(ctx context.Context, w http.ResponseWriter, body []byte) {
	if ctx.Err() == nil {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(replyTimeout))
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body)
}

// Handle answers Call. The handler's context ends when the caller gives up.
// Handlers of every kind may be added while the server is serving.
func Handle[Req, Resp any](s *Server, name string, fn func(context.Context, Req) (Resp, error)) {
	handleJSON(s, name, false, fn)
}

// HandleOpen is Handle for a call that any node may make, whatever its cluster:
// the calls by which a node finds or joins one.
func HandleOpen[Req, Resp any](s *Server, name string, fn func(context.Context, Req) (Resp, error)) {
	handleJSON(s, name, true, fn)
}

func handleJSON[Req, Resp any](s *Server, name string, open bool, fn func(context.Context, Req) (Resp, error)) {
	register(s, name, open, func(ctx context.Context, w http.ResponseWriter, req Req) error {
		resp, err := fn(ctx, req)
		if err != nil {
			return err
		}
		body, err := json.Marshal(resp)
		if err != nil {
			return fmt.Errorf("encode the reply of %s: %w", name, err)
		}
		reply(ctx, w, body)
		return nil
	})
}

// HandleBytes answers CallBytes. The server releases the buffer once it has
// been sent; a nil one is an empty reply.
func HandleBytes[Req any](s *Server, name string, fn func(context.Context, Req) (*memory.Buffer, error)) {
	register(s, name, false, func(ctx context.Context, w http.ResponseWriter, req Req) error {
		buffer, err := fn(ctx, req)
		var body []byte
		if buffer != nil {
			defer buffer.Release()
			body = buffer.Bytes
		}
		if err == nil {
			reply(ctx, w, body)
		}
		return err
	})
}

// HandleStream answers Stream. Unless fn fails, serve is always called, if need
// be with a connection that is already closed. The connection is closed when
// serve returns or the server closes, and fn's context lasts until then.
func HandleStream[Req any](s *Server, name string, fn func(context.Context, Req) (serve func(net.Conn), err error)) {
	register(s, name, false, func(ctx context.Context, w http.ResponseWriter, req Req) error {
		serve, err := fn(ctx, req)
		if err != nil {
			return err
		}
		conn := upgrade(w)
		defer conn.Close()
		defer context.AfterFunc(s.ctx, func() { conn.Close() })()
		serve(conn)
		return nil
	})
}

// upgrade takes the connection from net/http. Nothing is left in its buffer,
// because the caller sends nothing more until it has read this answer.
func upgrade(w http.ResponseWriter) net.Conn {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		conn, _ = net.Pipe()
		conn.Close()
		return conn
	}
	_ = conn.SetWriteDeadline(time.Now().Add(headerTimeout))
	if _, err := io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\n\r\n"); err != nil {
		conn.Close()
	}
	_ = conn.SetDeadline(time.Time{})
	return conn
}
