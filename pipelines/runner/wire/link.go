package wire

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"sync"
	"time"
)

const (
	// beatInterval is how often each end shows that it lives, and silenceLimit how long the other waits for that.
	beatInterval = 5 * time.Second
	silenceLimit = 15 * time.Second
	// maxUnsent is more than the protocol has under way, so only an end that does not read reaches it.
	maxUnsent = 8 * MaxHeld
)

// The longest messages, without their bodies.
const (
	// MaxOrderBytes holds any pipeline that an API server stores.
	MaxOrderBytes = 16 << 20
	// MaxReportBytes holds the end of a log.
	MaxReportBytes = 64 << 10
)

// Link carries messages, each as two lengths, its JSON and a body of any size.
type Link struct {
	conn   net.Conn
	in     *bufio.Reader
	body   io.LimitedReader
	limit  uint32
	unsent chan net.Buffers
	closed chan struct{}
	close  sync.Once
}

// Local is a Link within a pod, where an end that dies closes its socket.
func Local(conn net.Conn, maxMessageBytes uint32) *Link {
	return newLink(conn, conn, maxMessageBytes, false)
}

// Remote is a Link that fails once the other end falls silent. It reads through in, which may hold what has arrived already.
func Remote(conn net.Conn, in io.Reader, maxMessageBytes uint32) *Link {
	return newLink(conn, impatient{conn, in}, maxMessageBytes, true)
}

func newLink(conn net.Conn, in io.Reader, limit uint32, beats bool) *Link {
	l := &Link{conn: conn, in: bufio.NewReader(in), limit: limit, unsent: make(chan net.Buffers, maxUnsent), closed: make(chan struct{})}
	l.body.R = l.in
	go l.write(beats)
	return l
}

// Send never waits. What cannot be sent closes the link, which Receive reports. body must not change afterwards.
func (l *Link) Send(message any, body []byte) {
	encoded, err := json.Marshal(message)
	if err != nil {
		l.Close()
		return
	}
	select {
	case l.unsent <- net.Buffers{header(len(encoded), len(body)), encoded, body}:
	default:
		l.Close()
	}
}

func header(lengths ...int) (encoded []byte) {
	for _, length := range lengths {
		encoded = binary.BigEndian.AppendUint32(encoded, uint32(length)) //nolint:gosec // Inputs and results are limited to megabytes.
	}
	return encoded
}

func (l *Link) write(beats bool) {
	defer l.Close()
	var beat <-chan time.Time
	if beats {
		ticker := time.NewTicker(beatInterval)
		defer ticker.Stop()
		beat = ticker.C
	}
	for out := bufio.NewWriter(l.conn); ; {
		var frame net.Buffers
		select {
		case <-l.closed:
			return
		case <-beat:
			frame = net.Buffers{header(0, 0)}
		case frame = <-l.unsent:
		}
		if _, err := frame.WriteTo(out); err != nil || len(l.unsent) == 0 && out.Flush() != nil {
			return
		}
	}
}

// Receive decodes the next message. Its body can be read until the next call, and ends early if the link fails.
func (l *Link) Receive(message any) (body *io.LimitedReader, _ error) {
	for {
		var lengths [8]byte
		if _, err := io.Copy(io.Discard, &l.body); err != nil {
			return nil, err
		}
		if _, err := io.ReadFull(l.in, lengths[:]); err != nil {
			return nil, err
		}
		size := binary.BigEndian.Uint32(lengths[:])
		l.body.N = int64(binary.BigEndian.Uint32(lengths[4:]))
		if size > l.limit {
			return nil, fmt.Errorf("a message has %d bytes, and the limit is %d", size, l.limit)
		}
		if size == 0 {
			continue
		}
		encoded := make([]byte, size)
		if _, err := io.ReadFull(l.in, encoded); err != nil {
			return nil, err
		}
		return &l.body, json.Unmarshal(encoded, message)
	}
}

// Close drops what is unsent. It never waits, as closing a TLS connection may.
func (l *Link) Close() {
	l.close.Do(func() {
		close(l.closed)
		go l.conn.Close()
	})
}

// impatient gives each read silenceLimit, so that a large body may take longer.
type impatient struct {
	conn net.Conn
	in   io.Reader
}

func (r impatient) Read(into []byte) (int, error) {
	if err := r.conn.SetReadDeadline(time.Now().Add(silenceLimit)); err != nil {
		return 0, err
	}
	return r.in.Read(into)
}

// Each passes on a link's messages, without their bodies. The channel is closed once the link is.
func Each[T any](l *Link) <-chan T {
	messages := make(chan T)
	go func() {
		defer close(messages)
		defer l.Close()
		for {
			var message T
			if _, err := l.Receive(&message); err != nil {
				return
			}
			select {
			case messages <- message:
			case <-l.closed:
				return
			}
		}
	}()
	return messages
}
