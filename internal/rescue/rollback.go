package rescue

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/unjam-dev/unjam/internal/sys/text"
)

// Rollback is the way from a worktree's present state back to a locker's snapshot.
type Rollback struct {
	repo        Repo
	locker      Locker
	before, now Snapshot

	index              bool
	refs, files, state []string
}

// ReflogAction labels the reflog entries that a fix's git writes, so that they can be told from later ones.
func (l Locker) ReflogAction() string { return "GIT_REFLOG_ACTION=" + l.label() }

func (l Locker) label() string { return "unjam " + l.Entry }

// PlanRollback changes nothing. It fails if going back would overwrite anything newer than the fix.
// Whatever is already back, after a rollback that was killed, is left as it is.
func (r Repo) PlanRollback(ctx context.Context, l Locker) (Rollback, error) {
	before, err := l.load(beforeFile)
	if err != nil {
		return Rollback{}, err
	}
	now, err := r.observe(ctx, before.reach())
	if err != nil {
		return Rollback{}, err
	}
	after, err := l.load(afterFile)
	if errors.Is(err, ErrPruned) {
		after, err = r.attributable(ctx, l, before, now)
	}
	if err != nil {
		return Rollback{}, err
	}
	back := Rollback{repo: r, locker: l, before: before, now: now, index: before.Index != after.Index && before.Index != now.Index}
	var newerRefs, newerFiles, newerState []string
	back.refs, newerRefs = sortOut(before.Refs, after.Refs, now.Refs, sameOID, true)
	back.files, newerFiles = sortOut(before.Files, after.Files, now.Files, sameFile, false)
	back.state, newerState = sortOut(before.State, after.State, now.State, sameFile, true)

	var newer []string
	if !back.headIsOurs(after) {
		newer = append(newer, fmt.Sprintf("HEAD has moved, and is now %s", now.Head))
	} else if len(newerRefs) > 0 {
		newer = append(newer, text.Some(newerRefs, 3)+" moved")
	}
	if back.index && now.Index != after.Index {
		newer = append(newer, "the index has changed")
	}
	if newerFiles = append(newerFiles, back.inTheWay()...); len(newerFiles) > 0 {
		newer = append(newer, text.Some(newerFiles, 5)+" changed")
	}
	if len(newerState) > 0 {
		newer = append(newer, "git's own state has changed ("+text.Some(newerState, 3)+")")
	}
	if len(newer) > 0 {
		return Rollback{}, fmt.Errorf("undo would overwrite newer work: since the fix, %s. What the fix saved is still there: %s",
			strings.Join(newer, "; "), text.Command("unjam", "saved", "show", l.Entry, "--at", r.Dir()))
	}
	return back, r.holdsAll(ctx, before.Files, before.State)
}

// headIsOurs accepts HEAD as the fix found or left it, or on either branch midway through a rollback.
func (b Rollback) headIsOurs(after Snapshot) bool {
	head := b.now.Head
	if head == b.before.Head || head == after.Head {
		return true
	}
	return head.Branch != "" && head.Branch == after.Head.Branch && head.Commit == b.before.Refs[head.Branch]
}

// sortOut returns the keys to put back, and those that someone has changed since the fix.
// Unless strict, a key that the fix did not change is none of its business.
func sortOut[V any](before, after, now map[string]V, same func(V, V) bool, strict bool) (restore, newer []string) {
	for _, key := range differing(before, now, same) {
		switch {
		case same(now[key], after[key]) || (strict && slices.Contains(incidental, key)):
			restore = append(restore, key)
		case strict || !same(before[key], after[key]):
			newer = append(newer, key)
		}
	}
	return restore, newer
}

// inTheWay returns newer files that stand where a directory has to be, or in a directory that has to go.
func (b Rollback) inTheWay() []string {
	var found []string
	t := newTree(b.repo.Top)
	for _, path := range b.files {
		if b.before.Files[path].Mode == "" {
			continue
		}
		occupants, err := t.occupants(path)
		if err != nil {
			found = append(found, path)
		}
		for _, occupant := range occupants {
			if _, ours := slices.BinarySearch(b.files, occupant); !ours {
				found = append(found, occupant)
			}
		}
	}
	return found
}

// attributable stands in for the state that a killed fix did not record. It credits the fix only with
// what cannot be anyone's new work: content that is in a commit, and a HEAD that the fix's git set.
func (r Repo) attributable(ctx context.Context, l Locker, before, now Snapshot) (Snapshot, error) {
	lockers, err := r.Lockers(ctx)
	if err != nil {
		return Snapshot{}, err
	}
	known := map[OID]bool{"": true}
	for _, commit := range append(slices.Collect(maps.Values(lockers[l.Entry])), now.Head.Commit) {
		listing, _ := r.Git.Run(ctx, "ls-tree", "-r", string(commit)) // a pin that is no tree adds nothing
		for _, oid := range OIDsIn(listing) {
			known[oid] = true
		}
	}
	after := now
	after.Files = maps.Clone(now.Files)
	const unattributed = "newer"
	for path, file := range now.Files {
		if !known[file.ID] {
			after.Files[path] = File{Blob: Blob{Mode: unattributed}}
		}
	}
	if slices.ContainsFunc(now.entries, func(entry IndexEntry) bool { return entry.Stage == '0' && !known[entry.ID] }) {
		after.Index = unattributed
	}
	named, err := r.Commits(ctx, slices.DeleteFunc([]OID{lockers[l.Entry][PinNamed]}, func(oid OID) bool { return oid == "" }))
	lastMove, _ := r.Git.Run(ctx, "rev-list", "--walk-reflogs", "--max-count=1", "--format=%gs", "HEAD", "--")
	wasNamed := len(named) > 0 && slices.Contains(named[0].Parents, now.Head.Commit)
	if !wasNamed && !strings.Contains(lastMove, l.label()) {
		after.Head, after.Refs = before.Head, before.Refs
	}
	return after, err
}

// Steps says what Apply would do.
func (b Rollback) Steps() []string {
	var steps []string
	if len(b.files) > 0 {
		steps = append(steps, fmt.Sprintf("Put back %s: %s", text.Count(len(b.files), "file"), text.Some(b.files, 5)))
	}
	if b.index {
		steps = append(steps, "Put back the index")
	}
	record := len(b.state) > 0
	for _, ref := range b.refs {
		if branch, ok := strings.CutPrefix(ref, "refs/heads/"); ok {
			steps = append(steps, fmt.Sprintf("Move %s back to %s", branch, b.before.Refs[ref].Short()))
		} else if !slices.Contains(incidental, ref) {
			record = true
		}
	}
	if b.now.Head != b.before.Head {
		steps = append(steps, "Put HEAD back, "+b.before.Head.String())
	}
	if record {
		steps = append(steps, "Put back git's record of the operation")
	}
	return steps
}
