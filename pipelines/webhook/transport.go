package webhook

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"k8s.io/utils/clock"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"
	strictjson "sigs.k8s.io/json"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

const (
	maxReplyBytes     = 16 << 20
	longestRetryAfter = time.Hour
)

type hookRole string

const (
	syncRole      hookRole = "sync"
	finalizeRole  hookRole = "finalize"
	customizeRole hookRole = "customize"
)

type endpoint struct {
	role hookRole
	*api.Hook
}

// address leaves out the query, which may hold a credential.
func (e endpoint) address() string {
	parsed, err := url.Parse(e.URL)
	if err != nil {
		return ""
	}
	return (&url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path}).String()
}

func (e endpoint) String() string { return fmt.Sprintf("the %s hook at %s", e.role, e.address()) }

func (e endpoint) malformed(err error) error {
	return fmt.Errorf("the reply of %s is not used: %w", e, err)
}

func (e endpoint) timeout() time.Duration {
	if e.Timeout == nil {
		return defaultTimeout
	}
	return e.Timeout.Duration
}

func (e endpoint) isStrict() bool {
	return e.ResponseUnmarshalMode == modeStrict || e.ResponseUnmarshalMode == "" && e.Version == version2
}

// refusalError is a reply with another status than 200. Its body is never shown, since it may quote a Secret.
type refusalError struct {
	hook       endpoint
	status     int
	retryAfter time.Duration
}

func (r *refusalError) Error() string {
	wayOut := "see the hook's log"
	switch {
	case r.status == http.StatusUnauthorized || r.status == http.StatusForbidden:
		wayOut = "check the Secret in its secretRef"
	case r.status == http.StatusNotFound || r.status/100 == 3:
		wayOut = "check its url"
	case r.status == http.StatusTooManyRequests:
		wayOut = "it is called again when it allows"
	}
	return fmt.Sprintf("%s answered %d %s; %s", r.hook, r.status, http.StatusText(r.status), wayOut)
}

type taggedReply struct {
	url, tag string
	body     []byte
}

type transport struct {
	secrets client.Reader
	clock   clock.PassiveClock
	// clients has an *http.Client for each identity.
	clients *lru.Cache
}

// call posts request to a hook and decodes its reply. The same trouble always gives the same error.
func (t *transport) call(ctx context.Context, hook endpoint, tagged map[hookRole]taggedReply, request, reply any) error {
	limited, cancel := context.WithTimeout(ctx, hook.timeout())
	defer cancel()
	post, sender, err := t.prepare(limited, hook, request)
	if err != nil {
		return fmt.Errorf("%s cannot be called: %w", hook, err)
	}
	last := tagged[hook.role]
	conditional := hook.ETag && last.url == hook.URL && last.tag != ""
	if conditional {
		post.Header.Set("If-None-Match", last.tag)
	}
	response, err := sender.Do(post)
	if err != nil {
		return hook.unreachable(limited, err)
	}
	defer func() { _ = response.Body.Close() }()
	switch status := response.StatusCode; {
	case conditional && (status == http.StatusNotModified || status == http.StatusPreconditionFailed):
		return hook.decode(last.body, reply)
	case status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable:
		return &refusalError{hook, status, retryAfter(response.Header.Get("Retry-After"), t.clock.Now())}
	case status != http.StatusOK:
		return &refusalError{hook: hook, status: status}
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	if err != nil {
		return hook.unreachable(limited, err)
	}
	if len(body) > maxReplyBytes {
		return hook.malformed(fmt.Errorf("it is over %d MiB; split the children across pipelines", maxReplyBytes>>20))
	}
	if delete(tagged, hook.role); hook.ETag && response.Header.Get("ETag") != "" {
		tagged[hook.role] = taggedReply{hook.URL, response.Header.Get("ETag"), body}
	}
	return hook.decode(body, reply)
}

func (t *transport) prepare(ctx context.Context, hook endpoint, request any) (*http.Request, *http.Client, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, nil, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, hook.URL, bytes.NewReader(body))
	if err != nil {
		return nil, nil, errors.New("its url is not valid")
	}
	post.Header.Set("Content-Type", "application/json")
	// A hook has to bear repeated calls, so one on a connection that it had closed may be sent again. The header is not.
	post.Header["Idempotency-Key"] = nil
	sender, err := t.authenticate(ctx, hook.Hook, post)
	return post, sender, err
}

func (e endpoint) unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("%s did not answer in %s; see its log, or raise its timeout", e, e.timeout())
	}
	// The outer errors have the query, and ports that differ each time.
	if outer, wrapped := errors.AsType[*url.Error](err); wrapped {
		err = outer.Err
	}
	if outer, wrapped := errors.AsType[*net.OpError](err); wrapped {
		err = cmp.Or(outer.Err, err)
	}
	if lookup, failed := errors.AsType[*net.DNSError](err); failed && !lookup.IsNotFound {
		err = fmt.Errorf("the name %s cannot be looked up", lookup.Name)
	}
	return fmt.Errorf("%s gave no answer: %w; see that it runs, and check its url and caBundle", e, err)
}

func (e endpoint) decode(body []byte, reply any) error {
	// null would decode as a reply with no children, which deletes them all.
	if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		return e.malformed(errors.New("it must be a JSON object"))
	}
	unknown, err := strictjson.UnmarshalStrict(body, reply)
	if err == nil && e.isStrict() && len(unknown) > 0 {
		err = fmt.Errorf("%w; remove it, or set responseUnmarshalMode: loose", unknown[0])
	}
	if err != nil {
		return e.malformed(err)
	}
	return nil
}

// retryAfter reads seconds or a date, and is 0 for anything else.
func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseInt(header, 10, 64); err == nil {
		return time.Duration(min(max(seconds, 0), int64(longestRetryAfter.Seconds()))) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(max(date.Sub(now), 0), longestRetryAfter)
	}
	return 0
}
