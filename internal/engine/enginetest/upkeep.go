package enginetest

import (
	"context"

	"github.com/unjam-dev/unjam/internal/engine/backend"
	"github.com/unjam-dev/unjam/internal/ledger"
	"github.com/unjam-dev/unjam/internal/owner"
)

// Delete precedes each file that a cleanup removes.
const Delete Step = "delete"

type cleaner struct{ *Lake }

// Cleaner implements backend.Upkeep. Every table always has two files of waste.
func (l *Lake) Cleaner(string, backend.Retention) backend.Cleaner { return cleaner{l} }

func (c cleaner) Survey(ctx context.Context, key string) (backend.Waste, backend.Remover, error) {
	found := backend.Waste{Files: []owner.StoredFile{{Location: "one", Bytes: fileSize.Bytes}, {Location: "two", Bytes: fileSize.Bytes}}}
	return found, func(ctx context.Context, waste backend.Waste, done func(ledger.Work)) error {
		for _, file := range waste.Files {
			if err := c.reach(ctx, Delete, key+" "+file.Location); err != nil {
				return err
			}
			done(ledger.Work{FilesRemoved: 1, BytesRemoved: file.Bytes})
		}
		return nil
	}, c.reach(ctx, Plan, key)
}
