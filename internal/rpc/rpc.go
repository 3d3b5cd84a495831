// Package rpc carries calls between the nodes of a cluster, over HTTP/1.1.
//
// A call is a POST to /NAME with JSON, and perhaps raw bytes. Its reply is JSON,
// raw bytes, or the connection itself. Every call carries the protocol version
// and the caller's cluster id, and is refused before its handler runs if either
// differs from the server's.
//
// With a Trust, the port admits only nodes that prove themselves by TLS.
//
// A call is sent at most once. After ErrUnreachable its handler may or may not
// have run, so whether to retry is the caller's decision. A call lasts as long
// as its context allows.
//
// The listener and the dialler are passed in and no lock is held across a wait,
// so the package runs on an in-memory network under testing/synctest.
// Everything here is safe for concurrent use.
package rpc

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
)

const (
	// version changes only when nodes of two builds cannot work together at
	// all. New calls and fields wait on the cluster's feature level instead.
	version = "1"

	versionHeader = "Millrace-Version"
	clusterHeader = "Millrace-Cluster"

	// MaxJSONBytes bounds a request, and a reply that is JSON.
	MaxJSONBytes = 64 << 20
	// maxFailureBytes bounds the description of an error.
	maxFailureBytes = 64 << 10
)

var (
	// ErrUnreachable means that no answer came from the call's handler.
	ErrUnreachable = errors.New("the node cannot be reached")
	// ErrWrongCluster means that the address belongs to a node of another
	// cluster. It comes with ErrUnreachable, and the handler did not run.
	ErrWrongCluster = errors.New("the node belongs to another cluster")
	// ErrWrongVersion means that the other node speaks another version of this
	// protocol. It comes with ErrUnreachable, and the handler did not run.
	ErrWrongVersion = errors.New("the node speaks another version of the peer protocol")
)

var sentinels = struct {
	sync.RWMutex
	byCode map[string]error
}{byCode: map[string]error{
	"rpc.cluster":   ErrWrongCluster,
	"rpc.version":   ErrWrongVersion,
	"rpc.untrusted": ErrUntrusted,
}}

// RegisterError makes errors.Is(err, sentinel) hold for a caller whenever it
// held for the handler. The code travels between builds, so never change it.
func RegisterError(code string, sentinel error) {
	sentinels.Lock()
	defer sentinels.Unlock()
	if other, ok := sentinels.byCode[code]; ok && !errors.Is(other, sentinel) {
		panic(fmt.Sprintf("rpc: error code %q is registered twice", code))
	}
	sentinels.byCode[code] = sentinel
}

// failure is an error on the wire.
type failure struct {
	Message string   `json:"message"`
	Codes   []string `json:"codes,omitempty"`
}

// Statuses that tell a handler's own error from a call that never reached one.
const (
	statusFailed  = http.StatusUnprocessableEntity
	statusRefused = http.StatusServiceUnavailable
)

func writeFailure(w http.ResponseWriter, status int, err error) {
	f := failure{Message: err.Error()}
	// Escaping can make a byte six times as long.
	f.Message = f.Message[:min(len(f.Message), maxFailureBytes/8)]
	sentinels.RLock()
	for code, sentinel := range sentinels.byCode {
		if errors.Is(err, sentinel) {
			f.Codes = append(f.Codes, code)
		}
	}
	sentinels.RUnlock()
	slices.Sort(f.Codes)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(f) // The caller notices a broken connection.
}

func readFailure(resp *http.Response, addr, name string) error {
	var f failure
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxFailureBytes))
	if err != nil {
		return unreachable(addr, name, err)
	}
	if json.Unmarshal(body, &f) != nil || f.Message == "" {
		return unreachable(addr, name, fmt.Errorf("it answered %q, so this is not a Millrace peer port", resp.Status))
	}
	remote := &remoteError{message: f.Message}
	sentinels.RLock()
	for _, code := range f.Codes {
		if sentinel, ok := sentinels.byCode[code]; ok {
			remote.causes = append(remote.causes, sentinel)
		}
	}
	sentinels.RUnlock()
	if resp.StatusCode != statusFailed {
		return unreachable(addr, name, remote)
	}
	return remote
}

// remoteError is another node's error: its text, and the sentinels it matched.
type remoteError struct {
	message string
	causes  []error
}

func (e *remoteError) Error() string   { return e.message }
func (e *remoteError) Unwrap() []error { return e.causes }

func unreachable(addr, name string, cause error) error {
	return fmt.Errorf("call %s at %s: %w: %w", name, addr, ErrUnreachable, cause)
}

func formatCluster(id uint64) string { return fmt.Sprintf("%016x", id) }
