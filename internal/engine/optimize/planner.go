package optimize

import (
	"context"
	"errors"
	"iter"
	"strings"
	"sync"
	"time"

	"github.com/unjam-dev/unjam/internal/engine/backend"
	"github.com/unjam-dev/unjam/internal/ledger"
	"github.com/unjam-dev/unjam/internal/owner"
)

type planned struct {
	plan backend.Plan
	err  error
	took time.Duration
}

// plans yields each table's plan in order. Planning runs a bounded number of tables ahead.
func (r *Run) plans(ctx context.Context) iter.Seq2[int, planned] {
	return func(yield func(int, planned) bool) {
		var planning sync.WaitGroup
		defer planning.Wait()
		ctx, stop := context.WithCancel(ctx)
		defer stop()

		var ahead []chan planned
		for i := range r.keys {
			for next := i + len(ahead); next < len(r.keys) && len(ahead) < r.options.PlanningConcurrency && ctx.Err() == nil; next++ {
				result := make(chan planned, 1)
				ahead = append(ahead, result)
				planning.Go(func() { result <- r.plan(ctx, next) })
			}
			if ctx.Err() != nil {
				return
			}
			current := <-ahead[0]
			if ahead = ahead[1:]; ctx.Err() != nil || !yield(i, current) {
				return
			}
		}
	}
}

func (r *Run) plan(ctx context.Context, i int) planned {
	began := time.Now()
	r.board.enter(i, ledger.PhasePlanning)
	plan, err := r.lake.Plan(ctx, r.graph, r.keys[i], r.options)
	if err == nil {
		plan.Split(pieces(r.contention[r.keys[i]]))
		outline := plan.Outline()
		r.board.planned(i, outline.Source)
		r.edges.CompareAndSwap(false, outline.Edges)
	}
	return planned{plan: plan, err: err, took: time.Since(began)}
}

// SawEdges reports whether any table that was planned is an edge table.
func (r *Run) SawEdges() bool { return r.edges.Load() }

// Preview plans every table as Execute would, and writes nothing.
func (r *Run) Preview(ctx context.Context) (owner.Preview, error) {
	preview := owner.Preview{Graph: r.graph, TimeLimitMS: r.options.MaxGateHoldMS, Tables: []ledger.TableStatus{}}
	limits := newAdmission(r.options)
	for i, next := range r.plans(ctx) {
		var row ledger.Result
		switch {
		case errors.Is(next.err, backend.ErrCatalog):
			return preview, next.err
		case preview.ResumeAt != "":
			row = deferred(ledger.ByteBudget)
		case next.err != nil:
			row = failed(ledger.BeforeEffect, next.err)
		default:
			if row = limits.judge(next.plan); row.Reason == ledger.ByteBudget {
				preview.ResumeAt = r.keys[i]
			}
		}
		if row.Outcome == ledger.Optimized {
			preview.Add(row.Work)
			if row.Executor = r.executor(next.plan); row.Executor == ledger.Trino {
				row.Detail = strings.TrimSuffix("by Trino; "+row.Detail, "; ")
			}
		}
		preview.Counts.Add(row.Outcome, 1)
		preview.Tables = append(preview.Tables, ledger.TableStatus{Key: r.keys[i], Result: row})
	}
	return preview, context.Cause(ctx)
}
