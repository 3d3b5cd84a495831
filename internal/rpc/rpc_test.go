package rpc_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/millrace-io/millrace/internal/memory"
	"github.com/millrace-io/millrace/internal/rpc"
)

const (
	cluster = 7
	addr    = "node:1"
)

// pipes is an in-memory network with one listener.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (p *pipes) Addr() net.Addr { return &net.TCPAddr{} }

func (p *pipes) Close() error {
	p.once.Do(func() { close(p.closed) })
	return nil
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) dial(context.Context, string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case p.conns <- far:
		return near, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

// inBubble runs test on a fake clock, which also proves that no goroutine
// outlives Close.
func inBubble(t *testing.T, callerCluster uint64, test func(*testing.T, *rpc.Server, *rpc.Client)) {
	synctest.Test(t, func(t *testing.T) {
		network := &pipes{conns: make(chan net.Conn), closed: make(chan struct{})}
		server := rpc.NewServer(cluster, slog.New(slog.DiscardHandler))
		defer server.Close()
		go func() {
			if err := server.Serve(network); err != nil {
				t.Error(err)
			}
		}()
		client := rpc.NewClient(callerCluster, network.dial)
		defer client.Close()
		test(t, server, client)
	})
}

func double(_ context.Context, n int) (int, error) { return 2 * n, nil }

func TestCallsAreAnsweredAcrossIdleSpells(t *testing.T) {
	inBubble(t, cluster, func(t *testing.T, s *rpc.Server, c *rpc.Client) {
		if _, err := rpc.Call[int](t.Context(), c, addr, "double", 1); !errors.Is(err, rpc.ErrUnreachable) {
			t.Fatalf("before the handler exists: %v", err)
		}
		rpc.Handle(s, "double", double)
		for i := range 5 {
			if got, err := rpc.Call[int](t.Context(), c, addr, "double", i); err != nil || got != 2*i {
				t.Fatalf("got %d, %v", got, err)
			}
			time.Sleep(time.Duration(i) * 40 * time.Second)
		}
	})
}

func TestRegisteredErrorsCrossTheWire(t *testing.T) {
	errFenced := errors.New("fenced")
	rpc.RegisterError(fmt.Sprintf("test.%p", errFenced), errFenced)
	inBubble(t, cluster, func(t *testing.T, s *rpc.Server, c *rpc.Client) {
		rpc.Handle(s, "fail", func(context.Context, int) (int, error) { return 0, fmt.Errorf("ledger 3: %w", errFenced) })
		_, err := rpc.Call[int](t.Context(), c, addr, "fail", 0)
		if !errors.Is(err, errFenced) || errors.Is(err, rpc.ErrUnreachable) || err.Error() != "ledger 3: fenced" {
			t.Fatalf("got %v", err)
		}
	})
}

func TestPayloadsArriveWholeOrAreRefused(t *testing.T) {
	inBubble(t, cluster, func(t *testing.T, s *rpc.Server, c *rpc.Client) {
		const limit = 1 << 20
		payload := []byte(strings.Repeat("0123456789abcdef", limit/16))
		rpc.HandleSent(s, "compare", limit, func(_ context.Context, from int, got []byte) error {
			if string(got) != string(payload[from:]) {
				return errors.New("other bytes")
			}
			return nil
		})
		if err := rpc.Send(t.Context(), c, addr, "compare", 5, payload[5:]); err != nil {
			t.Error(err)
		}
		if err := rpc.Send(t.Context(), c, addr, "compare", 5, payload); err == nil || err.Error() != "other bytes" {
			t.Errorf("the handler's error came as %v", err)
		}
		if err := rpc.Send(t.Context(), c, addr, "compare", 0, append(payload, 0)); err == nil || err.Error() == "other bytes" {
			t.Errorf("a payload over the limit: %v", err)
		}
		time.Sleep(time.Second) // net/http lingers over a body that was left unread
	})
}

func TestAnotherClusterReachesOnlyOpenCalls(t *testing.T) {
	inBubble(t, cluster+1, func(t *testing.T, s *rpc.Server, c *rpc.Client) {
		rpc.Handle(s, "private", double)
		rpc.HandleOpen(s, "open", double)
		if _, err := rpc.Call[int](t.Context(), c, addr, "private", 1); !errors.Is(err, rpc.ErrWrongCluster) || !errors.Is(err, rpc.ErrUnreachable) {
			t.Errorf("call: %v", err)
		}
		if _, err := rpc.Stream(t.Context(), c, addr, "private", 1); !errors.Is(err, rpc.ErrWrongCluster) {
			t.Errorf("stream: %v", err)
		}
		if got, err := rpc.Call[int](t.Context(), c, addr, "open", 1); err != nil || got != 2 {
			t.Errorf("open call: %d, %v", got, err)
		}
	})
}

func TestGivingUpEndsTheHandler(t *testing.T) {
	inBubble(t, cluster, func(t *testing.T, s *rpc.Server, c *rpc.Client) {
		ended := make(chan struct{})
		rpc.Handle(s, "hang", func(ctx context.Context, _ int) (int, error) {
			defer close(ended)
			<-ctx.Done()
			return 0, ctx.Err()
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if _, err := rpc.Call[int](ctx, c, addr, "hang", 0); !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, rpc.ErrUnreachable) {
			t.Fatalf("got %v", err)
		}
		<-ended
	})
}

func TestBytesArriveAndTheirBufferIsReleased(t *testing.T) {
	inBubble(t, cluster, func(t *testing.T, s *rpc.Server, c *rpc.Client) {
		pool := memory.NewPool(1 << 20)
		rpc.HandleBytes(s, "echo", func(ctx context.Context, text string) (*memory.Buffer, error) {
			if err := pool.Acquire(ctx, memory.Footprint(len(text))); err != nil {
				return nil, err
			}
			buffer := memory.Get(len(text))
			buffer.Charge(pool)
			copy(buffer.Bytes, text)
			return buffer, nil
		})
		text := strings.Repeat("millrace", 10000)
		into := make([]byte, len(text)+1)
		if n, err := rpc.CallBytes(t.Context(), c, addr, "echo", text, into); err != nil || string(into[:n]) != text {
			t.Fatalf("got %d bytes, %v", n, err)
		}
		if _, err := rpc.CallBytes(t.Context(), c, addr, "echo", text, into[:10]); err == nil {
			t.Fatal("a reply longer than the buffer was accepted")
		}
		synctest.Wait()
		if pool.Used() != 0 {
			t.Fatalf("%d bytes are still held", pool.Used())
		}
	})
}

func TestStreamLastsUntilTheServerCloses(t *testing.T) {
	inBubble(t, cluster, func(t *testing.T, s *rpc.Server, c *rpc.Client) {
		rpc.HandleStream(s, "echo", func(_ context.Context, greeting string) (func(net.Conn), error) {
			return func(conn net.Conn) {
				_, _ = io.WriteString(conn, greeting)
				_, _ = io.Copy(conn, conn)
			}, nil
		})
		ctx, cancel := context.WithCancel(t.Context())
		conn, err := rpc.Stream(ctx, c, addr, "echo", "hello")
		cancel()
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		got := make([]byte, 5)
		if _, err := io.ReadFull(conn, got); err != nil || string(got) != "hello" {
			t.Fatalf("got %q, %v", got, err)
		}
		time.Sleep(time.Hour)
		_, _ = io.WriteString(conn, "again")
		if _, err := io.ReadFull(conn, got); err != nil || string(got) != "again" {
			t.Fatalf("got %q, %v", got, err)
		}
		s.Close()
		if _, err := conn.Read(got); !errors.Is(err, io.EOF) {
			t.Fatalf("after Close: %v", err)
		}
	})
}

func TestAnotherVersionIsRefused(t *testing.T) {
	var lc net.ListenConfig
	l, err := lc.Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := rpc.NewServer(cluster, slog.New(slog.DiscardHandler))
	defer server.Close()
	rpc.HandleOpen(server, "double", double)
	go func() { _ = server.Serve(l) }()
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+l.Addr().String()+"/double", strings.NewReader("1"))
	req.Header.Set("Millrace-Version", "2")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); !strings.Contains(string(body), "another version") {
		t.Fatalf("got %s: %s", resp.Status, body)
	}
}

func TestAnotherKindOfServerIsNamedAsSuch(t *testing.T) {
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	client := rpc.NewClient(cluster, nil)
	defer client.Close()
	_, err := rpc.Call[int](t.Context(), client, other.Listener.Addr().String(), "double", 1)
	if !errors.Is(err, rpc.ErrUnreachable) || !strings.Contains(err.Error(), "not a Millrace peer port") {
		t.Fatalf("got %v", err)
	}
}
