package gitstate

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/unjam-dev/unjam/internal/finding"
	"github.com/unjam-dev/unjam/internal/rescue"
)

type lockRemedies struct{}

// draft is what a lock file holds: git writes the new version of a file into that file's lock.
type draft struct {
	index  bool       // a whole index, perhaps the only pointer to staged content
	object rescue.OID // a ref's new value, perhaps the only pointer to a commit
	lost   bool       // pointers that cannot be read: half an index, or a list of reftables
}

func draftIn(j job) draft {
	name := j.w.Relative(j.Finding.Path)
	content := j.w.Line(name)
	switch err := rescue.VerifyIndex(j.Finding.Path); {
	case err == nil:
		return draft{index: true}
	case isOID(content) && name != "shallow.lock":
		return draft{object: rescue.OID(content)}
	}
	info, err := os.Lstat(j.Finding.Path)
	return draft{lost: err == nil && info.Size() > 0 && (name == reftableLock || name == "index.lock" || privateIndex.MatchString(name))}
}

func (lockRemedies) preview(ctx context.Context, j job) (finding.Plan, error) {
	name := j.w.Relative(j.Finding.Path)
	effect, _ := effectOf(name)
	plan := finding.Plan{
		Story: fmt.Sprintf("Git makes %s while it works, and leaves it behind only if it is killed or the host goes down. While it is there, %s.", name, effect),
		Saves: []string{name + " itself, so that undo can put it back"},
	}
	// The diff is a courtesy: save has to read the same things, and reports a failure to.
	r, openErr := j.open(ctx)
	held := draftIn(j)
	switch {
	case held.index:
		plan.Saves = append(plan.Saves, "the staged content in it, under refs/unjam/")
		plan.Steps = append(plan.Steps, "Pin the index that it holds")
		if openErr == nil {
			plan.Diff, _ = r.DiffIndex(ctx, j.Finding.Path)
		}
	case held.object != "":
		plan.Saves = append(plan.Saves, held.object.Short()+", which it names, under refs/unjam/")
		plan.Steps = append(plan.Steps, "Pin "+held.object.Short())
		if openErr == nil {
			plan.Diff, _ = r.DiffCommit(ctx, held.object)
		}
	case held.lost:
		plan.Saves = append(plan.Saves, "whatever nothing else refers to, since what it points to cannot be read")
	}
	plan.Steps = append(plan.Steps, "Check again who is at work, and that it is the same file",
		"Move it to "+rescue.Locker{Common: j.w.Common}.Dir(), "Check that git works")
	if held.index || held.object != "" {
		return plan, errors.Join(openErr, j.canPin())
	}
	return plan, nil
}

func (lockRemedies) save(ctx context.Context, j job) (kept, error) {
	var saved kept
	for _, path := range append([]string{j.Finding.Path}, companions(j.Finding.Path)...) {
		saved.Asides = append(saved.Asides, j.asideOf(path))
	}
	held := draftIn(j)
	// A search for dangling objects fails on a damaged index, whose own remedy makes the same search.
	saved.Salvage = held.lost && !errors.Is(rescue.VerifyIndex(j.w.File("index")), rescue.ErrDamagedIndex)
	if !held.index && held.object == "" {
		return saved, nil
	}
	r, err := j.open(ctx)
	if err != nil {
		return saved, err
	}
	pinned := "the index"
	if held.index {
		var head rescue.OID
		if head, err = r.Resolve(ctx, "HEAD"); err == nil {
			err = r.PinIndex(ctx, j.locker, rescue.PinLock, j.Finding.Path, head)
		}
	} else if kinds, kindErr := r.Kinds(ctx, []rescue.OID{held.object}); kindErr != nil || len(kinds) == 0 {
		saved.Notes = []string{fmt.Sprintf("It named %s, which is not in this repository.", held.object.Short())}
		return saved, kindErr
	} else {
		pinned, err = "the commit "+held.object.Short(), r.Pin(ctx, j.locker, map[string]rescue.OID{rescue.PinLock: held.object})
	}
	saved.Notes = []string{fmt.Sprintf("Pinned %s that it held, which git never put in place: %s", pinned, j.showCommand())}
	return saved, err
}

func (lockRemedies) act(_ context.Context, j job) (finding.Result, error) {
	if err := j.setAside(); err != nil {
		return finding.Result{}, err
	}
	return finding.Result{Summary: "Set " + j.Finding.Title + " aside"}, nil
}
