package ops

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/unjam-dev/unjam/internal/exit"
	"github.com/unjam-dev/unjam/internal/finding"
	"github.com/unjam-dev/unjam/internal/journal"
	"github.com/unjam-dev/unjam/internal/locks"
	"github.com/unjam-dev/unjam/internal/sys/safefile"
)

const fixLockWait = 15 * time.Second

// desk is the sole right to fix, and to write the journal, in one book.
type desk struct {
	ops  *Ops
	book journal.Book
	lock *os.File
}

func (o *Ops) bookOf(f finding.Finding) (journal.Book, error) {
	if f.Repository != "" {
		return journal.OfRepository(f.Repository), nil
	}
	return journal.Own(o.options.StateHome)
}

// sit takes the desk for f's book, and settles whatever a killed fix left there.
func (o *Ops) sit(ctx context.Context, f finding.Finding) (*desk, error) {
	if err := o.mayChange(); err != nil {
		return nil, err
	}
	book, err := o.bookOf(f)
	if err != nil {
		return nil, err
	}
	if _, err := o.run(ctx, step{Kind: createBook, Book: book}, nil); errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("cannot keep a journal in %s; run as its owner or root: %w", book.Dir, err)
	} else if err != nil {
		return nil, fmt.Errorf("cannot keep a journal, so nothing was changed: %w", err)
	}
	lock, err := safefile.Flock(ctx, book.LockPath(), os.O_RDONLY, 0, fixLockWait)
	if errors.Is(err, safefile.ErrLocked) {
		return nil, exit.Errorf(exit.Busy, "another fix has held %s for %s; try again when it is done", book.LockPath(), fixLockWait)
	} else if err != nil {
		return nil, err
	}
	d := &desk{ops: o, book: book, lock: lock}
	if err := d.settle(context.WithoutCancel(ctx)); err != nil {
		d.leave()
		return nil, err
	}
	return d, nil
}

func (d *desk) leave() { _ = d.lock.Close() }

func (d *desk) write(ctx context.Context, e journal.Entry) error {
	if _, err := d.ops.run(ctx, step{Kind: writeEntry, Book: d.book, Entry: e}, d.lock); err != nil {
		return fmt.Errorf("write the journal: %w", err)
	}
	return nil
}

func (d *desk) do(ctx context.Context, kind stepKind, order locks.Order) (stepReply, error) {
	return d.ops.run(ctx, step{Kind: kind, Order: order}, d.lock)
}

func orderOf(e journal.Entry) locks.Order {
	return locks.Order{Entry: e.ID, Finding: e.Finding, Remedy: e.Remedy, Argument: e.Argument, Force: e.Forced, Saved: e.Saved, After: e.After}
}

// settle closes the entries of killed fixes: with the flock ours, no unfinished one can be running.
func (d *desk) settle(ctx context.Context) error {
	for _, e := range d.book.Unfinished() {
		if settled, ok := d.settled(ctx, e); ok {
			if err := d.write(ctx, settled); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *desk) settled(ctx context.Context, e journal.Entry) (journal.Entry, bool) {
	if e.State == journal.Saving {
		e.State, e.Error = journal.Unchanged, "killed before it changed anything"
		return e, true
	}
	_, err := d.ops.recheck(ctx, e.Finding)
	switch {
	case err == nil:
		e.State, e.Error = journal.Failed, "killed while acting, and the finding is still there; what it saved is kept"
	case errors.Is(err, locks.ErrChanged):
		reply, err := d.do(ctx, finish, orderOf(e))
		if reply.Outcome.Result.Summary == "" {
			reply.Outcome.Result.Summary = e.Finding.Title + " is gone"
		}
		e = concluded(e, reply.Outcome, err)
		e.Result.Notes = append(e.Result.Notes, "This fix was killed partway, and a later one settled it.")
		if err != nil {
			e.State = journal.Failed // whatever Finish says of itself, the killed Act had already changed something
		}
	default:
		return e, false // the place cannot be read now, so nothing is proved
	}
	return e, true
}

// concluded records what Act returned.
func concluded(e journal.Entry, outcome locks.Outcome, err error) journal.Entry {
	e.Result, e.After = outcome.Result, outcome.After
	switch {
	case locks.IsUntouched(err):
		e.State, e.Error = journal.Unchanged, err.Error()
	case err != nil:
		e.State, e.Error = journal.Failed, err.Error()
	case outcome.Result.Shortfall != "":
		e.State = journal.Partial
	default:
		e.State = journal.Done
	}
	return e
}
