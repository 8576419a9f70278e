package owner

import (
	"context"

	"github.com/unjam-dev/unjam/internal/ledger"
)

// Inspector answers questions about a root's tables. A Client is one.
type Inspector interface {
	Graphs(ctx context.Context) ([]Graph, error)
	Tables(ctx context.Context, graph string) ([]TableHealth, error)
	Preview(ctx context.Context, graph string, options ledger.Options) (Preview, error)
}

// OneShot is the Inspector of a local root. Each question runs an unjamd that locks and writes nothing.
type OneShot struct{ Root string }

func inspect[Answer any](ctx context.Context, root string, input []byte, question string, args ...string) (answer Answer, err error) {
	if err := CheckRoot(root); err != nil {
		return answer, err
	}
	return ask[Answer](ctx, root, input, append([]string{"inspect", question, "--", root}, args...)...)
}

// Graphs implements Inspector.
func (o OneShot) Graphs(ctx context.Context) ([]Graph, error) {
	return inspect[[]Graph](ctx, o.Root, nil, "graphs")
}

// Tables implements Inspector.
func (o OneShot) Tables(ctx context.Context, graph string) ([]TableHealth, error) {
	return inspect[[]TableHealth](ctx, o.Root, nil, "tables", graph)
}

// Preview implements Inspector.
func (o OneShot) Preview(ctx context.Context, graph string, options ledger.Options) (Preview, error) {
	return inspect[Preview](ctx, o.Root, encode(options), "preview", graph)
}

// Init makes a root for an existing catalog, and returns the graphs in it. Both paths are absolute.
func Init(ctx context.Context, root string, catalog Catalog) ([]Graph, error) {
	// The root may not exist yet, so unjamd itself works out whom to act as.
	return ask[[]Graph](ctx, "/", encode(catalog), "init", "--", root)
}
