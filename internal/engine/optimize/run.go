// Package optimize holds the rules of one bounded compaction run: the order of
// its tables, its limits, cancellation, and a single publication at the end.
package optimize

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/unjam-dev/unjam/internal/engine/backend"
	"github.com/unjam-dev/unjam/internal/ledger"
	"github.com/unjam-dev/unjam/internal/sys/crashpoint"
)

// Recorder is told of a run's effects before they happen. If it fails, they do not.
type Recorder interface {
	// BeforeStaging precedes the first file that the run writes.
	BeforeStaging(ctx context.Context) error
	// BeforePublish precedes every attempt at a commit.
	BeforePublish(ctx context.Context, attempt ledger.Attempt, rows []ledger.TableRow) error
}

// Result is how a run ended.
type Result struct {
	// State is terminal, or Publishing if a commit is in doubt.
	State ledger.State
	// Err says why the run failed or is in doubt.
	Err  error
	Rows []ledger.TableRow
	// Published is the number of the attempt that landed, or zero.
	Published int
	// Unvisited holds the tables that the time limit or the byte budget left, in order.
	Unvisited []string
}

// Run is one pass over some tables of a graph.
type Run struct {
	lake       backend.Lake
	graph      string
	keys       []string
	options    ledger.Options
	contention map[string]int
	board      *board
	// staged has an entry for each table. Only the table's own goroutine touches it until publication.
	staged []backend.Staged
}

// New prepares a run over keys, in that order. The options have their defaults filled in.
func New(lake backend.Lake, graph string, keys []string, options ledger.Options, contention map[string]int) *Run {
	return &Run{
		lake: lake, graph: graph, keys: keys, options: options, contention: contention,
		board: newBoard(keys, options), staged: make([]backend.Staged, len(keys)),
	}
}

// Progress may be called at any time.
func (r *Run) Progress() ledger.Progress { return r.board.snapshot() }

// Execute stages the tables and publishes them together. The end of ctx cancels it.
func (r *Run) Execute(ctx context.Context, job backend.Job, recorder Recorder) Result {
	work, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	result := Result{State: ledger.Succeeded, Unvisited: r.stageAll(work, fail, job, recorder)}
	if result.Err = context.Cause(work); result.Err == nil {
		result.Published, result.Err = r.publish(ctx, job, recorder)
	}

	switch {
	case result.Err == nil:
	case errors.Is(result.Err, errInDoubt):
		result.State = ledger.Publishing
	case ctx.Err() != nil && errors.Is(result.Err, context.Cause(ctx)):
		result.State, result.Err = ledger.Cancelled, nil
		r.discard()
		r.board.cancel(true)
	default:
		result.State = ledger.Failed
		r.discard()
		r.board.cancel(false)
	}
	result.Rows = r.board.rows()
	return result
}

func (r *Run) discard() {
	for _, staged := range r.staged {
		if staged != nil {
			staged.Discard()
		}
	}
}

// stageAll gives each table its turn, and returns those that had none.
func (r *Run) stageAll(ctx context.Context, fail context.CancelCauseFunc, job backend.Job, recorder Recorder) []string {
	deadline := r.board.began.Add(time.Duration(r.options.MaxGateHoldMS) * time.Millisecond)
	limits := newAdmission(r.options)
	beforeStaging := sync.OnceValue(func() error { return recorder.BeforeStaging(ctx) })
	turns := newTurns(r.options.RewriteConcurrency)
	job.Spare = turns.spare
	var rewrites sync.WaitGroup
	defer rewrites.Wait()
	defer turns.lend()

	for i, next := range r.plans(ctx) {
		if errors.Is(next.err, backend.ErrCatalog) {
			fail(next.err)
			break
		}
		var row ledger.Result
		if next.err != nil {
			row = failed(ledger.BeforeEffect, next.err)
		} else {
			row = limits.judge(next.plan)
		}
		row.DurationMS = next.took.Milliseconds()
		if row.Outcome == ledger.Optimized {
			turns.take(ctx)
		}
		switch {
		case ctx.Err() != nil:
			return nil
		// The first table always gets its turn, so that every run moves on.
		case i > 0 && !time.Now().Before(deadline):
			return r.deferFrom(i, deferred(ledger.GateHoldLimit))
		case row.Reason == ledger.ByteBudget:
			return r.deferFrom(i, row)
		case row.Outcome != ledger.Optimized:
			r.board.finish(i, row)
			continue
		}
		if err := beforeStaging(); err != nil {
			fail(fmt.Errorf("note the run's files before writing them: %w", err))
			break
		}
		r.board.start(i, row.Work)
		rewrites.Go(func() {
			defer turns.give()
			if err := r.stage(ctx, i, next.plan, job, row); err != nil {
				fail(err)
			}
		})
	}
	return nil
}

func (r *Run) deferFrom(first int, row ledger.Result) []string {
	for i := first; i < len(r.keys); i++ {
		r.board.finish(i, row)
		row = deferred(row.Reason)
	}
	return r.keys[first:]
}

// stage rewrites one table. It returns only an error that ends the run.
func (r *Run) stage(ctx context.Context, i int, plan backend.Plan, job backend.Job, row ledger.Result) error {
	began := time.Now()
	job.Meter = tableMeter{r.board, i}
	staged, err := plan.Rewrite(ctx, job)
	if err != nil {
		return r.drop(ctx, i, err)
	}
	crashpoint.Reached("rewritten")
	r.staged[i] = staged
	prepared, err := staged.Prepare(ctx)
	if err != nil {
		return r.drop(ctx, i, err)
	}
	crashpoint.Reached("staged")
	row.DurationMS += time.Since(began).Milliseconds()
	r.board.staged(i, row)
	r.board.prepared(i, prepared, r.contention[r.keys[i]])
	return nil
}

// drop fails one table alone, unless the cause lies outside it.
func (r *Run) drop(ctx context.Context, i int, cause error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if errors.Is(cause, backend.ErrCatalog) {
		return cause
	}
	if r.staged[i] != nil {
		r.staged[i].Discard()
		r.staged[i] = nil
	}
	row := failed(ledger.NotPublished, cause)
	if errors.Is(cause, backend.ErrOvertaken) {
		row.Contention = min(r.contention[r.keys[i]]+1, maxContention)
	}
	r.board.finish(i, row)
	return nil
}
