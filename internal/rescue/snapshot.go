package rescue

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/unjam-dev/unjam/internal/sys/crashpoint"
	"github.com/unjam-dev/unjam/internal/sys/safefile"
)

const (
	snapshotVersion = 1
	snapshotLimit   = 1 << 30

	beforeFile = "before.json"
	afterFile  = "after.json"
	indexCopy  = "index"
)

// Snapshot is the state of everything within a Reach.
type Snapshot struct {
	Version int            `json:"version"`
	Head    Head           `json:"head"`
	Refs    map[string]OID `json:"refs"`  // empty for a ref that does not exist
	Index   string         `json:"index"` // a digest of its entries, which a refresh leaves as it is; empty with no index
	Files   Files          `json:"files"`
	State   Files          `json:"state"`

	entries []IndexEntry
}

func (s Snapshot) reach() Reach {
	return Reach{Paths: slices.Collect(maps.Keys(s.Files)), Branches: slices.DeleteFunc(slices.Collect(maps.Keys(s.Refs)), func(ref string) bool {
		return slices.Contains(stateRefs, ref)
	})}
}

func (s Snapshot) equal(other Snapshot) bool {
	return s.Head == other.Head && s.Index == other.Index && len(differing(s.Refs, other.Refs, sameOID)) == 0 &&
		len(differing(s.Files, other.Files, sameFile)) == 0 && len(differing(s.State, other.State, sameFile)) == 0
}

func sameOID(a, b OID) bool   { return a == b }
func sameFile(a, b File) bool { return a.Blob == b.Blob }

// differing returns, sorted, the keys whose values differ. A missing key counts as the zero value.
func differing[V any](a, b map[string]V, same func(V, V) bool) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool { return same(a[key], b[key]) })
}

func (r Repo) observe(ctx context.Context, reach Reach) (s Snapshot, err error) {
	s.Version = snapshotVersion
	if s.Head, err = r.Head(ctx); err != nil {
		return s, err
	}
	if s.Refs, err = r.refs(ctx, reach.Branches); err != nil {
		return s, err
	}
	if s.Index, s.entries, err = r.observeIndex(ctx); err != nil {
		return s, err
	}
	if s.Files, err = r.OnDisk(reach.Paths); err != nil {
		return s, err
	}
	s.State, err = r.State()
	return s, err
}

func (r Repo) observeIndex(ctx context.Context) (digest string, entries []IndexEntry, err error) {
	switch err := VerifyIndex(r.File("index")); {
	case safefile.Missing(err):
		return "", nil, nil
	case errors.Is(err, ErrDamagedIndex):
		file, err := newTree(r.GitDir).describe("index", r.newHash())
		return "damaged " + string(file.ID), nil, err
	case err != nil:
		return "", nil, err
	}
	entries, err = r.Index(ctx)
	sum := sha256.New()
	for _, entry := range entries {
		fmt.Fprintf(sum, "%s %s %c %t %s\x00", entry.Mode, entry.ID, entry.Stage, entry.Unwatched, entry.Path)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), entries, err
}

// Snapshot saves everything within reach into the locker.
func (r Repo) Snapshot(ctx context.Context, l Locker, reach Reach) error {
	s, err := r.observe(ctx, reach)
	if err != nil {
		return err
	}
	if err := safefile.MkdirLike(l.Dir()); err != nil {
		return err
	}
	if s.Index != "" {
		if err := r.copyIndex(ctx, l); err != nil {
			return err
		}
	}
	if err := r.pinSnapshot(ctx, l, "", s); err != nil {
		return err
	}
	return l.store(beforeFile, s)
}

// copyIndex keeps the index and, if it is split, the shared part, which git deletes once it is unused.
func (r Repo) copyIndex(ctx context.Context, l Locker) error {
	if shared, _ := r.Git.AsConfigured().Run(ctx, "rev-parse", "--shared-index-path"); shared != "" { // a damaged index names none
		if err := copyFile(r.File(filepath.Base(shared)), filepath.Join(l.Dir(), filepath.Base(shared))); err != nil {
			return err
		}
	}
	return copyFile(r.File("index"), filepath.Join(l.Dir(), indexCopy))
}

// pinSnapshot puts all of s's content in the object store, and proves that it is there.
func (r Repo) pinSnapshot(ctx context.Context, l Locker, prefix string, s Snapshot) error {
	if err := r.pinState(ctx, l, prefix, s); err != nil {
		return err
	}
	crashpoint.Reached("snapshot-state-pinned")
	if len(s.entries) == 0 && len(s.Files) == 0 {
		return r.holdsAll(ctx, s.State)
	}
	trees, err := r.treesOf(ctx, s.entries)
	if err != nil {
		return err
	}
	err = r.importInto(ctx, l, func(imp *importer) error {
		index := imp.index(prefix+PinIndex, s.Head.Commit, trees)
		if len(s.Files) == 0 {
			return nil
		}
		imp.commit(prefix+PinFiles, "unjam: the files", parent(s.Head.Commit), index)
		imp.root(trees.merged)
		return imp.files(r.Top, s.withoutSparse())
	})
	if err != nil {
		return err
	}
	return r.holdsAll(ctx, s.Files, s.State)
}

// withoutSparse returns the files, less those that are absent only because a sparse checkout leaves them out.
func (s Snapshot) withoutSparse() Files {
	files := maps.Clone(s.Files)
	for _, entry := range s.entries {
		if entry.Unwatched && files[entry.Path].Mode == "" {
			delete(files, entry.Path)
		}
	}
	return files
}

func (r Repo) holdsAll(ctx context.Context, sets ...Files) error {
	paths := map[OID]string{}
	for _, files := range sets {
		for path, file := range files {
			if file.ID != "" {
				paths[file.ID] = path
			}
		}
	}
	kinds, err := r.Kinds(ctx, slices.Collect(maps.Keys(paths)))
	if err != nil {
		return err
	}
	for oid, path := range paths {
		if kinds[oid] == "" {
			return fmt.Errorf("the saved copy of %s is not in the repository: the file was being written, or the copy has been pruned", path)
		}
	}
	return nil
}

// ErrMoved says that the worktree is no longer as its snapshot has it.
var ErrMoved = errors.New("the worktree changed while it was being saved; try again when nothing is writing to it")

// Guard runs act if everything within reach is still as the locker's snapshot has it, and records
// what act leaves. It reports whether anything may have changed.
func (r Repo) Guard(ctx context.Context, l Locker, reach Reach, act func() error) (changed bool, err error) {
	saved, err := l.load(beforeFile)
	if err != nil {
		return false, err
	}
	before, err := r.observe(ctx, reach)
	if err != nil {
		return false, err
	}
	if !before.equal(saved) {
		return false, ErrMoved
	}
	crashpoint.Reached("guard-checked")
	actErr := act()
	crashpoint.Reached("guard-acted")
	after, err := r.observe(ctx, reach)
	if err == nil {
		err = r.widen(ctx, l, &before, &after)
	}
	if err == nil {
		err = l.store(afterFile, after)
	}
	return err != nil || !after.equal(before), errors.Join(actErr, err)
}

// widen covers the files that git wrote outside the reach, as when it follows a rename. They were
// unmodified or absent, since the reach has all others, so the old index knows their content.
func (r Repo) widen(ctx context.Context, l Locker, before, after *Snapshot) error {
	if len(before.Files) == 0 {
		return nil // the step wrote no file
	}
	was, is := blobsByPath(before.entries), blobsByPath(after.entries)
	surprises := slices.DeleteFunc(differing(was, is, func(a, b Blob) bool { return a == b }), func(path string) bool {
		_, covered := before.Files[path]
		return covered || Change{From: was[path], To: is[path]}.onlySubmodule()
	})
	if len(surprises) == 0 {
		return nil
	}
	files, err := r.OnDisk(surprises)
	if err != nil {
		return err
	}
	var contents []OID
	for path, file := range files {
		old := was[path]
		if old.Mode == modeFile || old.Mode == modeExecutable {
			if old.ID, err = r.checkedOut(ctx, path, old.ID); err != nil {
				return err
			}
			contents = append(contents, old.ID)
		}
		before.Files[path], after.Files[path] = File{Blob: old}, file
	}
	if _, err := r.PinAll(ctx, l, PinFiles+"-renamed", "the files that git changed under another name", contents); err != nil {
		return err
	}
	return l.store(beforeFile, *before)
}

func blobsByPath(entries []IndexEntry) map[string]Blob {
	blobs := make(map[string]Blob, len(entries))
	for _, entry := range entries {
		blobs[entry.Path] = entry.Blob
	}
	return blobs
}

// HasSnapshot reports whether the locker holds one.
func (l Locker) HasSnapshot() bool { return safefile.Exists(filepath.Join(l.Dir(), beforeFile)) }

func (l Locker) store(name string, s Snapshot) error {
	content, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return safefile.Write(filepath.Join(l.Dir(), name), content, safefile.PermIn(l.Dir()))
}

func (l Locker) load(name string) (Snapshot, error) {
	path := filepath.Join(l.Dir(), name)
	content, _, err := safefile.Read(path, snapshotLimit)
	if errors.Is(err, os.ErrNotExist) {
		return Snapshot{}, fmt.Errorf("%w: there is no %s", ErrPruned, path)
	} else if err != nil {
		return Snapshot{}, err
	}
	var s Snapshot
	err = json.Unmarshal(content, &s)
	if s.Version > snapshotVersion {
		return s, fmt.Errorf("%s was written by a newer unjam; upgrade to use it", path)
	} else if err != nil {
		return s, fmt.Errorf("%s is damaged (%w); the work is still under %s", path, err, l.Ref(""))
	}
	return s, nil
}
