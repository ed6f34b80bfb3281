// Package fence lets a process that may lose its right to write say so to the
// code that writes, at the last moment before each write leaves.
package fence

import (
	"context"
	"net/http"
)

// Fence returns nil once a write may be sent, and an error if it must not be. It may wait.
type Fence func(context.Context) error

type key struct{}

// With gives a context in which Pass consults f.
func With(ctx context.Context, f Fence) context.Context { return context.WithValue(ctx, key{}, f) }

// Pass asks the context's Fence, if it has one.
func Pass(ctx context.Context) error {
	if f, found := ctx.Value(key{}).(Fence); found {
		return f(ctx)
	}
	return nil
}

// Guard gives a transport that asks f before each request but a GET.
func (f Fence) Guard(next http.RoundTripper) http.RoundTripper { return guarded{f, next} }

type guarded struct {
	fence Fence
	next  http.RoundTripper
}

func (g guarded) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		if err := g.fence(request.Context()); err != nil {
			if request.Body != nil {
				_ = request.Body.Close()
			}
			return nil, err
		}
	}
	return g.next.RoundTrip(request)
}

// WrappedRoundTripper lets client-go reach the transport's idle connections.
func (g guarded) WrappedRoundTripper() http.RoundTripper { return g.next }
