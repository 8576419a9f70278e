package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/unjam-dev/unjam/internal/engine/backend"
	"github.com/unjam-dev/unjam/internal/ledger"
	"github.com/unjam-dev/unjam/internal/owner"
	"github.com/unjam-dev/unjam/internal/sys/crashpoint"
	"github.com/unjam-dev/unjam/internal/sys/text"
)

// deleteBatch is how many files are deleted on the strength of one look at the catalog.
const deleteBatch = 200

// cleaner never uses the library's deletion, which takes live files for orphans and checks nothing again.
type cleaner struct {
	lake   *Lake
	graph  string
	rules  backend.Retention
	census *census
}

// Cleaner implements backend.Upkeep.
func (l *Lake) Cleaner(graph string, rules backend.Retention) backend.Cleaner {
	return &cleaner{lake: l, graph: graph, rules: rules, census: &census{lake: l}}
}

// cleanup is the work on one table.
type cleanup struct {
	*cleaner
	holdings
	began time.Time
	// needed holds the files of the snapshots that stay, and seen their manifests.
	needed names
	seen   tracer
	// released holds the canonical locations that only the expiring snapshots refer to.
	released map[string]bool
}

func (c *cleaner) Survey(ctx context.Context, key string) (_ backend.Waste, _ backend.Remover, err error) {
	defer contain(&err)
	t := &cleanup{cleaner: c, began: time.Now(), needed: names{}, seen: tracer{}, released: map[string]bool{}}
	v, err := c.lake.load(ctx, c.graph, key)
	if err != nil {
		return backend.Waste{}, nil, err
	}
	if !v.collectable() {
		return backend.Waste{SnapshotsKept: len(v.meta.Snapshots()), Spared: "the table has gc.enabled=false"}, nil, nil
	}
	if t.holdings, err = c.lake.takeStock(ctx, v); err != nil {
		return backend.Waste{}, nil, err
	}
	expiring := t.expirable(c.rules, t.began)
	if err := t.trace(ctx, expiring); err != nil {
		return backend.Waste{}, nil, err
	}
	waste := backend.Waste{Snapshots: slices.Sorted(maps.Keys(expiring)), SnapshotsKept: len(t.meta.Snapshots()) - len(expiring)}
	if waste.Files, waste.Spared, err = t.unneeded(ctx); err != nil {
		return backend.Waste{}, nil, err
	}
	t.stored, t.released = nil, nil
	return waste, t.remove, nil
}

// trace reads every snapshot, and refuses a damaged table: an older snapshot may be all that is left whole.
func (t *cleanup) trace(ctx context.Context, expiring map[int64]bool) error {
	var damage error
	for name, ref := range t.meta.Refs() {
		head := t.meta.SnapshotByID(ref.SnapshotID)
		if head == nil {
			return fmt.Errorf("%s names snapshot %d, which the table does not have", name, ref.SnapshotID)
		}
		err := t.seen.trace(ctx, t.files, *head, func(file reference) {
			if t.needed.add(file); file.rows && damage == nil {
				damage = t.checkPresent(file)
			}
		})
		if err = cmp.Or(err, damage); err != nil {
			return damaged(ctx, err)
		}
	}
	if err := t.seen.traceAll(ctx, t.version, expiring, t.needed.add); err != nil {
		return damaged(ctx, err)
	}
	return damaged(ctx, maps.Clone(t.seen).traceAll(ctx, t.version, nil, func(file reference) {
		if !t.needed.has(file.location) {
			t.released[canonical(file.location)] = true
		}
	}))
}

func (h holdings) checkPresent(file reference) error {
	stored, err := h.stat(file.location)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errors.New(file.location + " is missing")
	case err == nil && stored.size != file.size:
		return fmt.Errorf("%s has %d bytes, and should have %d", file.location, stored.size, file.size)
	}
	return err
}

func damaged(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("%w; nothing is removed from such a table, and unjam repair-report says what to do", err)
}

// unneeded returns the files that can go, and says which unreferenced ones cannot.
func (t *cleanup) unneeded(ctx context.Context) (files []owner.StoredFile, spared string, err error) {
	var unreferenced []storedFile
	dirs := t.ownDirs()
	for _, location := range slices.Sorted(maps.Keys(t.stored)) {
		if !t.needed.has(location) && !markedBy(t.rules.Nonces, location) && (t.released[location] || couldBeTables(location, dirs)) {
			unreferenced = append(unreferenced, t.stored[location])
		}
	}
	if unreferenced == nil {
		return nil, "", nil
	}
	around, err := t.census.around(ctx, t.version)
	if err != nil {
		return nil, "", err
	}
	unreferenced = slices.DeleteFunc(unreferenced, func(file storedFile) bool { return around.usedByOthers(file.location) })
	strangers, err := t.strangers(ctx, unreferenced)
	if err != nil {
		return nil, "", err
	}
	if newest := t.ahead(strangers.own); newest != "" {
		return nil, "", damaged(ctx, fmt.Errorf("the catalog seems to be behind the table, which has gone on to %s", newest))
	}
	around.nested = append(around.nested, strangers.nested...)
	sharer := around.sharer
	if sharer == "" && strangers.sharer != "" {
		sharer = "the table of " + strangers.sharer
	}

	var young, youngBytes, unowned int64
	for _, file := range unreferenced {
		switch {
		case around.usedByOthers(file.location):
		case sharer != "" && !t.released[file.location]:
			unowned++
		case t.began.Sub(file.modified) < t.rules.Grace:
			young, youngBytes = young+1, youngBytes+file.size
		default:
			files = append(files, owner.StoredFile{Location: file.location, Bytes: file.size, Modified: file.modified.UTC()})
		}
	}
	var notes []string
	if young > 0 {
		notes = append(notes, fmt.Sprintf("the grace period spares %s (%s)", text.Count(int(young), "file"), humanize.IBytes(uint64(youngBytes))))
	}
	if unowned > 0 {
		notes = append(notes, fmt.Sprintf("%s could belong to %s, which shares the location", text.Count(int(unowned), "unreferenced file"), sharer))
	}
	return files, strings.Join(notes, "; "), nil
}

// markedBy reports whether a file is named as those of a run with one of these nonces are.
func markedBy(nonces []string, location string) bool {
	name := path.Base(location)
	return slices.ContainsFunc(nonces, func(nonce string) bool {
		return strings.Contains(name, nonce) || strings.Contains(name, metadataTag(nonce))
	})
}

// remove expires first, so that wherever it is cut short, no snapshot refers to a deleted file.
func (t *cleanup) remove(ctx context.Context, waste backend.Waste, done func(ledger.Work)) (err error) {
	defer contain(&err)
	expired, err := t.lake.expire(ctx, t.version, waste.Snapshots, t.rules)
	if err != nil {
		return err
	}
	done(ledger.Work{SnapshotsRemoved: int64(expired)})
	for batch := range slices.Chunk(waste.Files, deleteBatch) {
		around, err := t.lookAgain(ctx)
		if err != nil {
			return err
		}
		batch = slices.DeleteFunc(slices.Clone(batch), func(file owner.StoredFile) bool {
			return t.needed.has(file.Location) || around.usedByOthers(file.Location) || !inside(file.Location, t.home())
		})
		if err := t.delete(ctx, batch, done); err != nil {
			return err
		}
	}
	return nil
}

// lookAgain adds what the table has come to refer to since the survey.
func (t *cleanup) lookAgain(ctx context.Context) (around surroundings, err error) {
	if t.version, err = t.lake.reload(ctx, t.version); err != nil {
		return around, err
	}
	if !t.collectable() {
		return around, errors.New("gc.enabled was switched off meanwhile")
	}
	if err := t.seen.traceAll(ctx, t.version, nil, t.needed.add); err != nil {
		return around, damaged(ctx, err)
	}
	return t.census.around(ctx, t.version)
}

func (t *cleanup) delete(ctx context.Context, files []owner.StoredFile, done func(ledger.Work)) error {
	// S3 takes a batch in one request. A disk gains nothing by that, and can stop at any file.
	step := 1
	if onS3(t.meta.Location()) {
		step = deleteBatch
	}
	for batch := range slices.Chunk(files, step) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		locations := make([]string, len(batch))
		for i, file := range batch {
			locations[i] = file.Location
		}
		failure := t.files.RemoveAll(context.WithoutCancel(ctx), locations)
		for _, file := range batch {
			if failure == nil || t.gone(file.Location) {
				done(ledger.Work{FilesRemoved: 1, BytesRemoved: file.Bytes})
			}
		}
		if failure != nil {
			return fmt.Errorf("delete files: %w", failure)
		}
		crashpoint.Reached("deleted")
	}
	return nil
}

func (t *cleanup) gone(location string) bool {
	_, err := t.files.Stat(location)
	return errors.Is(err, fs.ErrNotExist)
}
