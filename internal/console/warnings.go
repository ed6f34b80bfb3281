package console

import (
	"context"
	"slices"
)

// warningKeeper gives the API server's warnings to the page whose call earned them, since pages share clients.
type warningKeeper struct{}

type warningsKey struct{}

// keepWarnings is for calls that are made one at a time.
func keepWarnings(ctx context.Context, into *[]string) context.Context {
	return context.WithValue(ctx, warningsKey{}, into)
}

func (warningKeeper) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	if kept, wanted := ctx.Value(warningsKey{}).(*[]string); wanted && !slices.Contains(*kept, text) {
		*kept = append(*kept, text)
	}
}
