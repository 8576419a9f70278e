package backend

import (
	"context"
	"time"

	"github.com/unjam-dev/unjam/internal/ledger"
	"github.com/unjam-dev/unjam/internal/owner"
)

// Upkeep is the maintenance of a Lake other than rewriting files.
type Upkeep interface {
	// Cleaner starts one cleanup, or its preview.
	Cleaner(graph string, rules Retention) Cleaner
}

// Retention says what a cleanup keeps, beyond branch heads and tags.
type Retention struct {
	// Keep is how many of each branch's latest snapshots stay.
	Keep int
	// OlderThan is the age below which a snapshot stays, and Grace the same for a file.
	OlderThan, Grace time.Duration
	// Nonces mark the files of runs whose fate is open.
	Nonces []string
}

// Cleaner finds what tables no longer need. It is safe for concurrent use.
type Cleaner interface {
	// Survey writes nothing.
	Survey(ctx context.Context, key string) (Waste, Remover, error)
}

// Waste is what one table no longer needs.
type Waste struct {
	Snapshots     []int64
	SnapshotsKept int
	Files         []owner.StoredFile
	// Spared says what else might have been expected here, and why it is not.
	Spared string
}

// Remover removes those parts of the surveyed waste that it is given, and that are
// still waste. It reports each step that it has taken, also if it then fails.
type Remover func(ctx context.Context, waste Waste, done func(ledger.Work)) error
