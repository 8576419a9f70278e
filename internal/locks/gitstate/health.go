package gitstate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/unjam-dev/unjam/internal/finding"
	"github.com/unjam-dev/unjam/internal/gitrepo"
	"github.com/unjam-dev/unjam/internal/rescue"
	"github.com/unjam-dev/unjam/internal/sys/text"
)

// locksInTheWay returns the lock files that would stop git from changing w.
func locksInTheWay(w gitrepo.Worktree) []string {
	owners := []gitrepo.Worktree{w}
	if w.Linked() {
		owners = append(owners, gitrepo.Worktree{Common: w.Common, GitDir: w.Common})
	}
	var blocking []string
	for _, owner := range owners {
		paths, _ := owner.LockFiles() // a scan reports what cannot be read
		for _, path := range paths {
			if _, inTheWay := effectOf(owner.Relative(path)); inTheWay && (owner == w || owner.Shares(path)) {
				blocking = append(blocking, path)
			}
		}
	}
	return blocking
}

// firstFix refuses a remedy while another finding is in its way, and names the fix for that.
func (j job) firstFix(obstacles []string) error {
	obstacles = slices.DeleteFunc(obstacles, func(path string) bool { return slices.Contains(j.Cleared, path) })
	if len(obstacles) == 0 {
		return nil
	}
	return fmt.Errorf("%s is in the way; deal with it first: %s",
		text.Some(obstacles, 3), text.Command(append([]string{"unjam", "fix"}, obstacles...)...))
}

// canPin refuses while no ref can be written.
func (j job) canPin() error {
	return j.firstFix(slices.DeleteFunc(locksInTheWay(j.w), func(path string) bool { return path != j.w.Common+"/"+reftableLock }))
}

// canRunGit refuses while git would fail halfway on a lock or a damaged index.
func (j job) canRunGit() error {
	obstacles := locksInTheWay(j.w)
	if errors.Is(rescue.VerifyIndex(j.w.File("index")), rescue.ErrDamagedIndex) {
		obstacles = append(obstacles, j.w.File("index"))
	}
	return j.firstFix(obstacles)
}

// indexFixedFirst reports a preview that cannot read the index yet, because an earlier fix is to mend it.
func (j job) indexFixedFirst() bool { return slices.Contains(j.Cleared, j.w.File("index")) }

// withHealth checks on disk that git works again. A check that fails names another fault, not a failed fix.
func withHealth(ctx context.Context, w gitrepo.Worktree, result finding.Result) finding.Result {
	check := func(name string, faults ...string) {
		result.Checks = append(result.Checks, finding.Check{Name: name, OK: len(faults) == 0, Detail: text.Some(faults, 3)})
	}
	if w.Top != "" && !w.Missing {
		notes, err := checkStatus(ctx, w)
		result.Notes = append(result.Notes, notes...)
		if err != nil {
			check("git status works", err.Error())
		} else {
			check("git status works")
		}
	}
	var blocking, underWay []string
	for _, path := range locksInTheWay(w) {
		blocking = append(blocking, strings.TrimPrefix(path, w.Common+"/")+" is there")
	}
	check("no lock stops add or commit", blocking...)
	refs, _ := stateRefsOf(ctx, w) // the status check reports a git that cannot run
	for _, left := range leftoversOf(w, refs) {
		underWay = append(underWay, "there is "+left.described())
	}
	check("a rebase or merge can start", underWay...)
	return result
}

func checkStatus(ctx context.Context, w gitrepo.Worktree) (notes []string, err error) {
	if err := rescue.VerifyIndex(w.File("index")); errors.Is(err, rescue.ErrDamagedIndex) {
		return nil, fmt.Errorf("the index is %w", err)
	}
	r, err := rescue.Open(ctx, w)
	if err != nil {
		return nil, err
	}
	records, err := r.Git.Records(ctx, "status", "--porcelain=v2", "--branch", "--no-ahead-behind", "-z", "-uno", "--no-renames", "--ignore-submodules=all")
	var unmerged []string
	for _, record := range records {
		if fields := strings.SplitN(record, " ", 11); fields[0] == "u" && len(fields) == 11 {
			unmerged = append(unmerged, fields[10])
		}
	}
	if len(unmerged) > 0 {
		notes = append(notes, "Still in conflict: "+text.Some(unmerged, 5)+". Edit and git add each before you commit.")
	}
	if slices.Contains(records, "# branch.head (detached)") {
		notes = append(notes, "HEAD is detached: git switch BRANCH leaves it, and git switch -c NAME keeps it.")
	}
	return notes, err
}
