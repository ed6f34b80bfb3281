package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"

	"github.com/troth-platform/troth/lib/store/internal/remote"
)

const (
	uploadPack  = transport.UploadPackServiceName
	receivePack = transport.ReceivePackServiceName

	// maxTalkBytes bounds what a server sends beside a pack, which is mostly its list of references.
	maxTalkBytes = 64 << 20
)

var errTalkative = fmt.Errorf("the server sent more than %d MiB of references and messages; use a repository with fewer branches and tags", maxTalkBytes>>20)

type server interface {
	// connect starts a service. The caller ends ctx to free the connection, also after an error.
	connect(ctx context.Context, service string) (connection, error)
}

// connection reads a service's list of references, and then its answer to one request.
type connection interface {
	io.Reader
	send(ctx context.Context, request []byte) error
	close()
}

// stateless is a connection to a server that takes a request without first listing its references.
type stateless interface {
	// another gives an unused connection to the same service.
	another() connection
}

// route is what it takes to send a request to such a server.
type route struct {
	stateless
	offered *capability.List
}

// resume gives a session that knows no tip, and has made no call.
func (r *route) resume(ctx context.Context, timeout time.Duration) *session {
	x := newSession(ctx, timeout)
	x.conn, x.offered, x.route = r.another(), r.offered, r
	return x
}

// session is one fetch or one push.
type session struct {
	conn    connection
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timer   *time.Timer
	offered *capability.List
	// route is nil unless the server is stateless.
	route *route
	// tip is zero if the branch does not exist.
	tip plumbing.Hash
	// broken is why reading failed, which the codecs may pass on only as text.
	broken error
	// left is how much more the server may say.
	left int64
}

func newSession(ctx context.Context, timeout time.Duration) *session {
	ctx, cancel := context.WithCancelCause(ctx)
	return &session{ctx: ctx, cancel: cancel, left: maxTalkBytes, timer: time.AfterFunc(timeout, func() { cancel(context.DeadlineExceeded) })}
}

func (s *Store) open(ctx context.Context, service string) (*session, error) {
	x := newSession(ctx, s.answerTimeout)
	refs := packp.NewAdvRefs()
	conn, err := s.server.connect(x.ctx, service)
	if err == nil {
		x.conn = conn
		err = refs.Decode(x)
	}
	if errors.Is(err, packp.ErrEmptyInput) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil && !errors.Is(err, packp.ErrEmptyAdvRefs) {
		defer x.close()
		return nil, x.cause(err)
	}
	x.timer.Reset(remote.TransferTimeout)
	x.offered, x.tip = refs.Capabilities, refs.References[s.branch.String()]
	if conn, ok := conn.(stateless); ok {
		x.route = &route{conn, x.offered}
	}
	return x, nil
}

func (x *session) Read(p []byte) (int, error) {
	if x.left < 0 {
		x.broken = errTalkative
		return 0, x.broken
	}
	n, err := x.conn.Read(p)
	x.left -= int64(n)
	if err != nil && !errors.Is(err, io.EOF) {
		x.broken = err
	}
	return n, err
}

// cause prefers the reason why the session was cut off to the error which that caused.
func (x *session) cause(err error) error {
	if err == nil {
		return nil
	}
	return cmp.Or(context.Cause(x.ctx), x.broken, err)
}

func (x *session) close() {
	if x.conn != nil {
		x.conn.close()
	}
	x.timer.Stop()
	x.cancel(nil)
}

// request asks for an object and all that it refers to.
type request struct {
	want plumbing.Hash
	// alone leaves out a commit's history, and after the part of it that ends in a known commit.
	alone bool
	after plumbing.Hash
	// have is a known tree.
	have   plumbing.Hash
	filter packp.Filter
	room   int64
}

func (x *session) fetch(r request) (map[plumbing.Hash]rawObject, error) {
	request := packp.NewUploadPackRequestFromCapabilities(x.offered)
	// A thin pack builds on content that a writer does not keep.
	request.Capabilities.Delete(capability.ThinPack)
	request.Wants, request.Filter = []plumbing.Hash{r.want}, r.filter
	for _, wanted := range []capability.Capability{capability.Shallow, capability.NoProgress, capability.Filter} {
		if x.offered.Supports(wanted) {
			if err := request.Capabilities.Set(wanted); err != nil {
				return nil, err
			}
		}
	}
	switch {
	case !r.have.IsZero():
		request.Haves = []plumbing.Hash{r.have}
	case !x.offered.Supports(capability.Shallow):
	case r.alone:
		request.Depth = packp.DepthCommits(1)
	case !r.after.IsZero():
		// Given a depth too, Git would cut the tip off from our commit and send every file.
		request.Shallows, request.Haves = []plumbing.Hash{r.after}, []plumbing.Hash{r.after}
	}
	var body bytes.Buffer
	if err := errors.Join(
		request.UploadRequest.Encode(&body),
		request.UploadHaves.Encode(&body, false),
		pktline.NewEncoder(&body).EncodeString("done\n"),
	); err != nil {
		return nil, err
	}
	if err := x.conn.send(x.ctx, body.Bytes()); err != nil {
		return nil, err
	}

	x.left += r.room
	response := packp.NewUploadPackResponse(request)
	if err := response.Decode(io.NopCloser(x)); err != nil {
		return nil, err
	}
	var pack io.Reader = response
	if request.Capabilities.Supports(capability.Sideband64k) {
		pack = sideband.NewDemuxer(sideband.Sideband64k, response)
	} else if request.Capabilities.Supports(capability.Sideband) {
		pack = sideband.NewDemuxer(sideband.Sideband, response)
	}
	return unpack(pack, r.room)
}

// push sends a pack and moves the branch, which the server does only if it is still at command.Old.
func (x *session) push(command *packp.Command, pack *packer) error {
	if !x.offered.Supports(capability.ReportStatus) {
		return errors.New("the server does not report whether a push succeeded; use one that offers report-status")
	}
	request := packp.NewReferenceUpdateRequestFromCapabilities(x.offered)
	request.Commands = []*packp.Command{command}
	var body bytes.Buffer
	if err := request.Encode(&body); err != nil {
		return err
	}
	if err := x.conn.send(x.ctx, pack.appendTo(body.Bytes())); err != nil {
		return err
	}

	report := packp.NewReportStatus()
	if err := report.Decode(x); err != nil {
		return err
	}
	if report.UnpackStatus != "ok" {
		return fmt.Errorf("the server could not store the push (%s); check its free space and its limits", oneLine(report.UnpackStatus))
	}
	if len(report.CommandStatuses) != 1 || report.CommandStatuses[0].ReferenceName != command.Name {
		return errors.New("the server did not say whether it took the push; check the server")
	}
	if status := report.CommandStatuses[0].Status; status != "ok" {
		return fmt.Errorf("the server refused the push to %s (%s); check the branch's protection and the server's hooks",
			command.Name.Short(), oneLine(status))
	}
	return nil
}
