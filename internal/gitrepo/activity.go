package gitrepo

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/unjam-dev/unjam/internal/sys/proc"
	"github.com/unjam-dev/unjam/internal/sys/runas"
	"github.com/unjam-dev/unjam/internal/sys/safefile"
)

// startSlack allows for a clock that was stepped, and for start times that are whole seconds.
const startSlack = 10 * time.Second

// Watch knows which gits are running. It looks when first asked, so make it
// before reading the files in question and ask it after.
type Watch struct {
	Procs *proc.Table
	gits  func() []Git
}

// NewWatch returns a watch that has not looked yet.
func NewWatch() *Watch {
	procs := proc.Look()
	return &Watch{Procs: procs, gits: sync.OnceValue(func() []Git { return runningGits(procs) })}
}

// Activity is who may be at work on a file in a git directory.
type Activity struct {
	Working []Git
	// Doubts are the reasons why an empty Working proves nothing, each with what would settle it.
	Doubts []string
}

// Processes returns the working gits as plain processes.
func (a Activity) Processes() []proc.Process {
	var processes []proc.Process
	for _, g := range a.Working {
		processes = append(processes, g.Process)
	}
	return processes
}

// On looks for the gits that could have made path, in w alone or, if shared, in any worktree.
func (watch *Watch) On(w Worktree, path string, shared bool) Activity {
	var activity Activity
	siblings := []Worktree{w}
	if shared && len(watch.gits()) > 0 {
		repo, _ := Open(w.Common, "")
		siblings = append(siblings, repo.Worktrees...)
	}
	for _, g := range watch.gits() {
		here, inRepository := g.worksIn(w, siblings)
		if here || (shared && inRepository) {
			activity.Working = append(activity.Working, g)
		} else if user, could := g.couldHaveWritten(w, path); could {
			activity.Doubts = append(activity.Doubts,
				fmt.Sprintf("%s belongs to %s and could write here, but %s", g, user, g.untraced))
		}
	}
	// A file's owner is whoever made it, so hidden processes matter only if it is someone else's.
	if hidden := watch.Procs.Hidden(); hidden != "" && (len(watch.Procs.All()) == 0 || !ownedByMe(path)) {
		activity.Doubts = append(activity.Doubts, hidden)
	}
	return activity
}

func ownedByMe(path string) bool {
	info, err := os.Lstat(path)
	if err != nil {
		return false
	}
	uid, _ := safefile.Owner(info)
	return uid == os.Geteuid()
}

// CameAfter reports whether g started too late to have made the lock at path.
func (g Git) CameAfter(path string) bool {
	// gc and maintenance fork into the background with their locks, so theirs can be older than they are.
	touched, err := safefile.Touched(path)
	return err == nil && g.Started.After(touched.Add(startSlack)) && g.Verb != "gc" && g.Verb != "maintenance"
}

// couldHaveWritten judges a git that we cannot place, by its user and its age.
func (g Git) couldHaveWritten(w Worktree, path string) (user string, could bool) {
	if g.untraced == "" || g.CameAfter(path) {
		return "", false
	}
	status, err := g.Status()
	dir, dirErr := os.Stat(w.GitDir)
	if err != nil || dirErr != nil {
		return "another user", g.Running()
	}
	uid := int(status.UIDs[3])
	owner, group := safefile.Owner(dir)
	could = uid == 0 || uid == owner || dir.Mode()&0o002 != 0 ||
		(dir.Mode()&0o020 != 0 && (int(status.GIDs[3]) == group || slices.Contains(runas.GroupsOf(uid), strconv.Itoa(group))))
	if file, err := os.Lstat(path); err == nil {
		maker, _ := safefile.Owner(file)
		could = could || uid == maker
	}
	return runas.NameOf(uid), could
}
