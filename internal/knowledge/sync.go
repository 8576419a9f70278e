package knowledge

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/unjam-dev/unjam/internal/exit"
	"github.com/unjam-dev/unjam/internal/sys/crashpoint"
	"github.com/unjam-dev/unjam/internal/sys/git"
	"github.com/unjam-dev/unjam/internal/sys/text"
)

const pushAttempts = 5

// Synced is what a sync moved.
type Synced struct {
	Branch string `json:"branch"`
	Remote string `json:"remote"`
	Pulled int    `json:"pulled"`
	Pushed int    `json:"pushed"`
	// SetAside holds the new paths, below the root, of files that a killed pull had left in the way.
	SetAside []string `json:"set_aside,omitempty"`
}

type upstream struct {
	git                 git.Runner
	branch, remote, ref string
}

// Sync pulls with rebase and autostash, and pushes. Whatever stops it, it deletes nothing.
func (b Base) Sync(ctx context.Context) (Synced, error) {
	if b.tree.Top == "" {
		return Synced{}, exit.Errorf(exit.Usage, "%s is not in a git checkout, so there is nothing to sync", b.Root)
	}
	if err := b.checkIdle(ctx); err != nil {
		return Synced{}, err
	}
	up, err := b.upstream(ctx)
	synced := Synced{Branch: up.branch, Remote: up.remote}
	if err != nil {
		return synced, err
	}
	for attempt := 1; ; attempt++ {
		pulled, err := b.pull(ctx, up)
		if _, refused := errors.AsType[*git.Error](err); refused && attempt == 1 {
			var stuck error
			if synced.SetAside, stuck = b.setDebrisAside(ctx, up); stuck == nil && len(synced.SetAside) > 0 {
				continue
			}
			err = errors.Join(err, stuck)
		}
		if synced.Pulled += pulled; err != nil {
			return synced, err
		}
		crashpoint.Reached("sync-pulled")
		ahead := up.count(ctx, "HEAD", "^@{upstream}")
		if ahead == 0 {
			return synced, nil
		}
		// Someone else may push between our pull and our push.
		if _, err = up.git.Say(ctx, "push", "--", up.remote, "HEAD:"+up.ref); err == nil {
			synced.Pushed = ahead
			return synced, nil
		} else if attempt == pushAttempts || !lostRace(err) {
			return synced, fmt.Errorf("the commits are safe here, but were not pushed: %w", err)
		}
	}
}

func lostRace(err error) bool {
	said := err.Error()
	return strings.Contains(said, "[rejected]") || strings.Contains(said, "but expected") || strings.Contains(said, "incorrect old value")
}

func (b Base) upstream(ctx context.Context) (upstream, error) {
	up := upstream{git: b.git(ctx)}
	var err error
	if up.branch, err = up.git.Run(ctx, "symbolic-ref", "--short", "-q", "HEAD"); git.ExitedWith(err, 1) {
		return up, errors.New("HEAD is on no branch; git switch to the one to sync")
	} else if err != nil {
		return up, err
	}
	up.remote, _ = up.git.Run(ctx, "config", "--get", "branch."+up.branch+".remote")
	up.ref, _ = up.git.Run(ctx, "config", "--get", "branch."+up.branch+".merge")
	if up.remote == "" || up.ref == "" {
		return up, fmt.Errorf("%s tracks no remote branch; set one with: %s", up.branch, text.Command("git", "-C", b.tree.Top, "push", "-u", "origin", up.branch))
	}
	return up, nil
}

// count returns how many commits the first revision has that the second, written ^REV, lacks. One that does not exist has none.
func (up upstream) count(ctx context.Context, revisions ...string) int {
	for n := len(revisions); n > 0; n-- {
		if answer, err := up.git.Run(ctx, append(append([]string{"rev-list", "--count"}, revisions[:n]...), "--")...); err == nil {
			count, _ := strconv.Atoi(answer)
			return count
		}
	}
	return 0
}

func (b Base) pull(ctx context.Context, up upstream) (commits int, err error) {
	before, _ := up.git.Run(ctx, "rev-parse", "-q", "--verify", "HEAD")
	_, err = up.git.Say(ctx, "pull", "--rebase", "--autostash")
	left := b.checkIdle(context.WithoutCancel(ctx))
	jammed, stopped := errors.AsType[*JammedError](left)
	switch {
	case stopped && err != nil:
		jammed.Why = fmt.Sprintf("the pull stopped, and nothing was pushed or deleted\n%v", err)
		return 0, jammed
	case err != nil:
		if _, absent := up.git.Run(ctx, "ls-remote", "--exit-code", "--", up.remote, up.ref); git.ExitedWith(absent, 2) {
			return 0, nil // the first push makes the branch
		}
		return 0, err
	case left != nil && !stopped: // git exits 0 when the autostash conflicts
		err = errors.New("uncommitted edits conflict with what was pulled, so nothing was pushed; git status lists the conflicts, and git stash list has the edits")
	}
	return up.count(ctx, "@{upstream}", "^"+before), err
}
