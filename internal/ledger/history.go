package ledger

import (
	"context"
	"errors"
	"slices"
)

const (
	historyPrefix = "history/"
	// HistoryLimit is how many summaries are shown. All are kept.
	HistoryLimit = 500
)

// Summarize returns what is worth keeping of a finished run.
func Summarize(op Operation) Summary {
	run := View(op, OwnerNone, nil)
	summary := Summary{
		Version: formatVersion, ID: op.ID, Graph: op.Graph, Kind: op.Kind, Branch: op.Options.Branch, Principal: op.Principal,
		AcceptedAt: op.AcceptedAt, FinishedAt: op.FinishedAt, State: op.State, Reading: run.Reading, Reason: op.Reason,
		Counts: run.Counts, Work: run.Work, Tables: []TableSummary{},
	}
	for _, row := range op.Tables {
		if row.Outcome == TableFailed || row.Outcome == Optimized && op.State == Succeeded && !op.Kind.Stepwise() {
			summary.Tables = append(summary.Tables, TableSummary{
				Key: row.Key, Outcome: row.Outcome, DurationMS: row.DurationMS,
				FragmentsBefore: row.FragmentsBefore, FragmentsAfter: row.FragmentsBefore - row.FragmentsRemoved + row.FragmentsAdded,
			})
		}
	}
	return summary
}

// archive keeps the summary of a run that is about to be evicted.
func (b *Book) archive(ctx context.Context, op Operation) error {
	err := create(ctx, b.store, historyPrefix+op.ID+".json", Summarize(op))
	if errors.Is(err, ErrConflict) {
		return nil // An earlier try wrote it, and a terminal run never changes.
	}
	return err
}

// History returns up to limit finished runs, newest first: those in the record, then those that it has dropped.
func History(ctx context.Context, store Store, limit int) ([]Summary, error) {
	record, _, err := readRecord(ctx, store, false)
	if err != nil {
		return nil, err
	}
	summaries := []Summary{}
	for _, op := range record.Terminal[:min(limit, len(record.Terminal))] {
		summaries = append(summaries, Summarize(op))
	}
	keys, err := store.List(ctx, historyPrefix)
	if err != nil {
		return nil, err
	}
	var unreadable []error
	for _, key := range slices.Backward(keys) {
		if len(summaries) >= limit {
			break
		}
		var summary Summary
		if err := load(ctx, store, key, &summary); err != nil {
			unreadable = append(unreadable, err)
		} else if !slices.ContainsFunc(record.Terminal, func(op Operation) bool { return op.ID == summary.ID }) {
			summaries = append(summaries, summary)
		}
	}
	return summaries, errors.Join(unreadable...)
}
