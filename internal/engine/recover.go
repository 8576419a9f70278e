package engine

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/unjam-dev/unjam/internal/ledger"
)

// probesPerTry bounds the tables that one request reads on behalf of a run in doubt.
const probesPerTry = 256

// Tend repairs the record if a write to it was lost, so that those who only read it are not misled for long.
func (e *Engine) Tend(ctx context.Context) {
	e.mu.Lock()
	doubtful := e.doubtful
	e.mu.Unlock()
	if doubtful {
		// The next request meets the same failure, and reports it.
		_ = e.recover(ctx)
	}
}

// recover brings the record into line with what is true: a lost result is
// written again, a run that nobody is running is closed, and publications are judged.
func (e *Engine) recover(ctx context.Context) error {
	unresolved, err := e.closeOrphan(ctx)
	if err != nil || !unresolved {
		return err
	}
	e.resolving.Lock()
	defer e.resolving.Unlock()
	record, err := e.book.Read(ctx)
	if err != nil {
		return err
	}
	for _, op := range record.Unresolved {
		judged := e.judge(ctx, op)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if judged.State == op.State && judged.Reason == op.Reason && op.Resolution != nil && *judged.Resolution == *op.Resolution {
			continue
		}
		if err := e.recordJudgment(ctx, judged); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) closeOrphan(ctx context.Context) (unresolved bool, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var orphan *ledger.Operation
	err = e.book.Update(context.WithoutCancel(ctx), func(record *ledger.Record) error {
		defer func() { unresolved = len(record.Unresolved) > 0 }()
		switch active := record.Active; {
		case active == nil || e.live != nil && e.live.accepted.ID == active.ID:
			// Even an empty write stops one that is still on its way.
			if !e.doubtful {
				return ledger.ErrUnchanged
			}
		case e.unwritten != nil && e.unwritten.ID == active.ID:
			record.Finish(*e.unwritten)
		case active.State == ledger.Publishing:
			record.Unresolved, record.Active, orphan = append(record.Unresolved, *active), nil, active
		default:
			active.State, active.FinishedAt = ledger.Interrupted, time.Now().UTC()
			record.Finish(*active)
			orphan = active
		}
		return nil
	})
	if err != nil {
		e.doubtful = e.doubtful || orphan != nil || errors.Is(err, ledger.ErrInDoubt)
		return false, err
	}
	if orphan != nil && orphan.State.Terminal() {
		e.count(*orphan)
	}
	if e.doubtful || orphan != nil {
		e.later(e.sweep)
		if e.live == nil {
			_ = e.book.ClearProgress(ctx)
		}
	}
	e.unwritten, e.doubtful = nil, false
	return unresolved, nil
}

// judge returns a run in doubt as the catalog shows it to be, which may still be in doubt.
// A commit lands on all of its tables or on none, so proof from one is enough.
func (e *Engine) judge(ctx context.Context, op ledger.Operation) ledger.Operation {
	lake := e.currentSetup().Lake
	var cursor string
	if op.Resolution != nil {
		cursor = op.Resolution.Cursor
	}
	op.Resolution = &ledger.Resolution{Proof: ledger.Unproven, Cursor: cursor}
	graphs, err := lake.Graphs(ctx)
	if err == nil && !slices.Contains(graphs, op.Graph) {
		op.State, op.Reason = ledger.Unsettled, ledger.ReasonGraphDeleted
		return op
	}
	var attempt ledger.Attempt
	if err == nil {
		attempt, err = e.book.LoadAttempt(ctx, op)
	}
	if err != nil {
		op.Reason = ledger.Clip(err.Error())
		return op
	}

	first := max(0, slices.IndexFunc(attempt.Heads, func(head ledger.Head) bool { return head.Key == cursor }))
	op.Resolution.Cursor = ""
	for i, head := range attempt.Heads[first:] {
		if i == probesPerTry {
			op.Resolution.Cursor = head.Key
			break
		}
		proof, seen, err := lake.Probe(ctx, op.Graph, op.Nonce, head)
		if proof == ledger.HeadUnchanged {
			// Even a fence that fails may have landed, and then the next look has its proof.
			if err = lake.Fence(ctx, op.Graph, head); err == nil {
				proof, seen, err = lake.Probe(ctx, op.Graph, op.Nonce, head)
			}
		}
		if err != nil {
			seen = strings.TrimPrefix(seen+": "+err.Error(), ": ")
		}
		op.Resolution.Proof, op.Resolution.Visited, op.Reason = proof, first+i+1, ledger.Clip(head.Key+": "+seen)
		switch proof {
		case ledger.Committed:
			op.State, op.Reason, op.PublishedCommit = ledger.Succeeded, "", publishedCommit(attempt.Number, op.Nonce)
			return op
		case ledger.NotCommitted:
			op.State, op.Reason = ledger.Failed, ledger.ReasonNotCommitted
			return op
		case ledger.HeadUnchanged:
			return op
		case ledger.Unproven:
		}
	}
	return op
}

// recordJudgment replaces an unresolved run. The caller holds resolving.
func (e *Engine) recordJudgment(ctx context.Context, op ledger.Operation) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	err := e.book.Update(context.WithoutCancel(ctx), func(record *ledger.Record) error {
		i := slices.IndexFunc(record.Unresolved, func(other ledger.Operation) bool { return other.ID == op.ID })
		switch {
		case i < 0:
			return ledger.ErrUnchanged
		case op.State.Terminal():
			op.FinishedAt = time.Now().UTC()
			record.Finish(op)
		default:
			record.Unresolved[i] = op
		}
		return nil
	})
	if err != nil {
		e.doubtful = true
	} else if op.State.Terminal() {
		e.count(op)
		e.later(e.sweep)
	}
	return err
}

// sweep removes the stray files of runs whose fate is known.
func (e *Engine) sweep(ctx context.Context) {
	e.sweeping.Lock()
	defer e.sweeping.Unlock()
	// In this order, the record knows every run that has a note.
	stagings, err := e.book.Stagings(ctx)
	if err != nil {
		e.log.Warn("could not read every run's notes", "error", err)
	}
	record, err := e.book.Read(ctx)
	if err != nil {
		return
	}
	for _, staging := range stagings {
		op, known := record.Find(staging.RunID)
		if !known || !op.State.Terminal() || op.State == ledger.Unsettled {
			continue
		}
		if err := e.sweepRun(ctx, op, staging); err != nil {
			e.log.Warn("could not remove a run's stray files", "id", op.ID, "error", err)
		}
	}
}

func (e *Engine) sweepRun(ctx context.Context, op ledger.Operation, staging ledger.Staging) (err error) {
	var published ledger.Attempt
	if op.PublishedCommit != "" {
		if published, err = e.book.LoadAttempt(ctx, op); err != nil {
			return err
		}
	}
	if err := e.currentSetup().Lake.Sweep(ctx, staging.Graph, staging.Nonce, published.Heads); err != nil {
		return err
	}
	return e.book.EndStaging(ctx, op.ID)
}
