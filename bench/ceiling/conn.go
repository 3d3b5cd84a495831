//go:build linux

package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// An idempotent producer has five requests in flight.
	slotsPerConn = 5
	// slotBytes holds all that the benchmark's client may buffer, twice.
	slotBytes = 32 << 20
)

// A slot carries one request from its arrival to its answer.
type slot struct {
	buffer   []byte
	response []byte
	logged   bool
	durable  chan struct{}
}

func (s *server) accept(listener net.Listener) error {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer conn.Close()
			if err := s.serve(conn); !errors.Is(err, io.EOF) {
				slog.Warn("closing a connection", "error", err)
			}
		}()
	}
}

// serve reads and checks later requests while earlier ones are being synced.
func (s *server) serve(conn net.Conn) error {
	// A mapping is aligned as O_DIRECT needs, and costs only the pages touched.
	arena, err := unix.Mmap(-1, 0, slotsPerConn*slotBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Munmap(arena) }()
	_ = unix.Madvise(arena, unix.MADV_HUGEPAGE) // cheaper to pin for a write, where the kernel allows it

	free, pending := make(chan *slot, slotsPerConn), make(chan *slot, slotsPerConn)
	for i := range slotsPerConn {
		free <- &slot{buffer: arena[i*slotBytes : (i+1)*slotBytes], durable: make(chan struct{}, 1)}
	}
	var answering sync.WaitGroup
	defer answering.Wait()
	defer close(pending)
	answering.Go(func() {
		for slot := range pending {
			if slot.logged {
				<-slot.durable
			}
			_, _ = conn.Write(slot.response) // the reader meets the same failure
			free <- slot
		}
	})
	for {
		slot := <-free
		if err := s.receive(conn, slot); err != nil {
			return err
		}
		pending <- slot
	}
}

func (s *server) receive(conn net.Conn, slot *slot) error {
	if _, err := io.ReadFull(conn, slot.buffer[:4]); err != nil {
		return err
	}
	end := 4 + int(binary.BigEndian.Uint32(slot.buffer))
	if end > slotBytes {
		return fmt.Errorf("a request of %d bytes is over the limit of %d", end, slotBytes)
	}
	if _, err := io.ReadFull(conn, slot.buffer[4:end]); err != nil {
		return err
	}
	var err error
	if slot.response, slot.logged, err = s.handle(slot.buffer[4:end], slot.response[:0]); err != nil {
		return err
	}
	if slot.logged {
		s.log.entries <- entry{slot.buffer[:(end+blockBytes-1)&^(blockBytes-1)], slot.durable}
	}
	return nil
}
