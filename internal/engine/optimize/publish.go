package optimize

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/unjam-dev/unjam/internal/engine/backend"
	"github.com/unjam-dev/unjam/internal/ledger"
	"github.com/unjam-dev/unjam/internal/sys/crashpoint"
)

const (
	// lossesPerTable is how often other writers may beat a table's commit before it stops holding the rest back.
	lossesPerTable = 12
	// After patientAttempts, a table that loses once is left out.
	patientAttempts = 40
)

var errInDoubt = errors.New("the catalog gave no answer to the commit")

// publish commits every staged table at once, and returns the number of the attempt that landed, or zero if none was needed.
func (r *Run) publish(ctx context.Context, job backend.Job, recorder Recorder) (int, error) {
	losses := map[string]int{}
	for number := 1; ; number++ {
		heads, err := r.prepareAll(ctx)
		if err != nil || len(heads) == 0 {
			return 0, err
		}
		attempt := ledger.Attempt{RunID: job.RunID, Number: number, Heads: heads}
		if err := recorder.BeforePublish(context.WithoutCancel(ctx), attempt, r.board.rows()); err != nil {
			return 0, err
		}
		r.board.publishing()
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}

		// This is the point of no return: a commit that was cut short would be in doubt.
		crashpoint.Reached("commit")
		err = r.lake.Commit(context.WithoutCancel(ctx), r.graph, heads)
		crashpoint.Reached("committed")
		moved, lost := errors.AsType[*backend.MovedError](err)
		switch {
		case err == nil:
			return number, nil
		case errors.Is(err, backend.ErrRefused):
			return 0, err
		case !lost:
			return 0, fmt.Errorf("%w: %w", errInDoubt, err)
		}
		for _, key := range moved.Keys {
			if losses[key]++; losses[key] < lossesPerTable && number < patientAttempts {
				continue
			}
			tooBusy := fmt.Errorf("other writers committed first %d times; run again when the table is quieter", losses[key])
			if err := r.drop(ctx, slices.Index(r.keys, key), tooBusy); err != nil {
				return 0, err
			}
		}
	}
}

// prepareAll brings every staged table up to its current head.
func (r *Run) prepareAll(ctx context.Context) ([]ledger.Head, error) {
	heads := make([]ledger.Head, len(r.staged))
	var preparing errgroup.Group
	preparing.SetLimit(r.options.PlanningConcurrency)
	for i, staged := range r.staged {
		if staged == nil {
			continue
		}
		preparing.Go(func() error {
			prepared, err := staged.Prepare(ctx)
			if err != nil {
				return r.drop(ctx, i, err)
			}
			heads[i] = prepared.Head
			r.board.prepared(i, prepared, r.contention[r.keys[i]])
			return nil
		})
	}
	if err := preparing.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(heads, func(head ledger.Head) bool { return head.To == "" }), context.Cause(ctx)
}
