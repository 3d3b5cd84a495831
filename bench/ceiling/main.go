//go:build linux

// Command ceiling is the least that a durable Kafka server can do, as a mark to
// measure real servers against. It reads each produce request, verifies the
// checksum of every batch, appends the request to one new file with O_DIRECT and
// group commit, and answers after the sync. It keeps no index, checks no
// sequence numbers and serves no reads.
package main

import (
	"flag"
	"log/slog"
	"net"
	"os"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:9092", "the address to serve")
	path := flag.String("file", "ceiling.log", "the file to create")
	flag.Parse()
	slog.Error("the ceiling stopped", "error", run(*listen, *path))
	os.Exit(1)
}

// run serves until something fails. The process is meant to be killed, so its
// goroutines last as long as it does.
func run(address, path string) error {
	log, err := createLog(path)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	s := &server{log: log, address: listener.Addr().(*net.TCPAddr), topics: map[string][]int64{}}
	failed := make(chan error, 2)
	go func() { failed <- log.commitLoop() }()
	go func() { failed <- s.accept(listener) }()
	return <-failed
}
