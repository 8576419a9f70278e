package recovery

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/unjam-dev/unjam/internal/testkit"
)

func TestRestoreWritesWhatASparseCheckoutLeavesOut(t *testing.T) {
	t.Parallel()
	s := build(t, systemGit, "begin; commit in/a a; commit out/b b; git sparse-checkout set in; mkdir out; keep outside out/b; killed_rebase")
	s.fix("--remedy", "restore").Exits(0)
	s.statusIs(" M out/b\n")
}

func TestUndoBringsBackASplitIndexWhoseSharedPartExpired(t *testing.T) {
	t.Parallel()
	s := build(t, systemGit, "begin; git config core.splitIndex true; git config splitIndex.sharedIndexExpire now; rivals; conflicts git merge supplier")
	before := s.picture()
	s.fix("--remedy", "abort").Exits(0)
	s.sh("git update-index --split-index")
	s.Unjam("undo", "--yes").Exits(0)
	s.looksLike(before)
}

func TestAMergeIsNotContinuedWithoutItsChanges(t *testing.T) {
	t.Parallel()
	s := build(t, systemGit, "begin; rivals; git merge -q --no-commit -Xours supplier 2>/dev/null; truncate -s 40 .git/index")
	s.Unjam("fix", filepath.Join(s.repo, ".git/index"), "--yes").Exits(0).Says("stage it before you continue")
	s.fix("--remedy", "continue").Exits(1).Says("without the changes to delivery")
	s.sh("git add delivery")
	s.fix("--remedy", "continue").Exits(0)
}

func TestAnAbortThatWillNotMoveHeadSaysSoBeforehand(t *testing.T) {
	t.Parallel()
	for _, series := range []string{"git cherry-pick trunk..supplier", "git am -3 $(git format-patch -o .. trunk..supplier)"} {
		s := build(t, systemGit, "begin; rivals; conflicts "+series+"; commit hours KEEP:resolution")
		head := s.sh("git rev-parse HEAD")
		s.fix("--remedy", "abort").Exits(0).Says("which leaves HEAD on trunk at " + head[:10])
		if now := s.sh("git rev-parse HEAD"); now != head {
			t.Errorf("after %s, HEAD moved to %s", series, now)
		}
	}
}

func TestAVeryLongListOfPicksIsStillARealOperation(t *testing.T) {
	t.Parallel()
	s := build(t, systemGit, `begin; rivals; conflicts git cherry-pick trunk..supplier; yes "$(tail -1 .git/sequencer/todo)" | head -5000 >>.git/sequencer/todo`)
	s.want(stoppedPick)
}

func TestRepairTouchesNoOtherWorktree(t *testing.T) {
	t.Parallel()
	s := build(t, systemGit, "begin; git worktree add -q ../healthy; cp -a . ../copy; cd ../copy; git worktree add -q ../away; mv ../away ../here")
	before := testkit.Fingerprint(t, filepath.Join(s.root, "healthy"))
	if listed := s.Unjam("status", "copy", "here").Exits(0).Stdout; strings.Count(listed, "moved worktree") != 1 || strings.Count(listed, "missing worktree") != 1 {
		t.Errorf("want the moved worktree once, and the copy's claim on the healthy one:\n%s", listed)
	}
	s.Unjam("fix", filepath.Join(s.root, "copy/.git/worktrees/away"), "--at", "here", "--remedy", "repair", "--yes").Exits(0)
	testkit.Unchanged(t, filepath.Join(s.root, "healthy"), before)
	s.git(filepath.Join(s.root, "copy"), "worktree", "list").Says(s.root + "/here")
}

func TestARemovedWorktreesSubmodulesAreNamedAndNotSweptAway(t *testing.T) {
	t.Parallel()
	s := build(t, systemGit, `begin; mkdir ../part; (cd ../part; begin); git -c protocol.file.allow=always submodule -q add "$PWD/../part"; git commit -qm part
		second_worktree; git -c protocol.file.allow=always submodule -q update --init; cd part; commit only KEEP:unpushed; cd ../..; rm -rf side`)
	removed := s.fix("--remedy", "remove").Exits(0).Says("submodules, whole").Stdout
	_, show, _ := strings.Cut(removed, "unjam saved show ")
	s.Unjam(append([]string{"saved", "show"}, strings.Fields(show)[:3]...)...).Exits(0).Says("modules/part")
	s.Unjam("saved", "prune", "--older-than", "0s", "--yes").Exits(0).Says("pruned only by name")
}

func TestARescuedBranchGoesThroughTheFilters(t *testing.T) {
	t.Parallel()
	s := build(t, systemGit, `begin; git config filter.hide.clean 'tr a-zA-Z n-za-mN-ZA-M'; git config filter.hide.smudge 'tr a-zA-Z n-za-mN-ZA-M'
		commit .gitattributes 'secret filter=hide'; commit secret one; rivals; conflicts git merge supplier; echo plain >secret`)
	s.fix("--remedy", "quit").Exits(0)
	s.Unjam("saved", "branch", s.journal()[0].ID, "back", "--yes").Exits(0)
	s.git(s.repo, "show", "back:secret").Exits(0).Says("cynva")
}

func TestAMirrorIsWarnedAbout(t *testing.T) {
	t.Parallel()
	s := build(t, systemGit, "begin; git remote add --mirror=fetch origin /nonexistent; lock refs/heads/trunk.lock $(git rev-parse HEAD)")
	s.fix("--dry-run").Exits(0).Says("git fetch --prune deletes")
}
