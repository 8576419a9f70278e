package gitrepo

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unjam-dev/unjam/internal/sys/proc"
)

// readers never hold a lock for longer than a moment: pagers, daemons and queries.
var readers = []string{
	"annotate", "archive", "blame", "cat-file", "check-attr", "check-ignore", "cherry", "count-objects", "credential",
	"credential-cache", "credential-cache--daemon", "daemon", "diff", "diff-files", "diff-index", "diff-tree", "difftool",
	"for-each-ref", "fsck", "fsmonitor--daemon", "grep", "gui", "help", "log", "ls-files", "ls-remote", "ls-tree", "merge-base",
	"merge-tree", "name-rev", "range-diff", "rev-list", "rev-parse", "shortlog", "show", "show-branch", "show-ref",
	"upload-archive", "upload-pack", "var", "version", "whatchanged",
}

// writers count as at work whatever their children are doing.
var writers = []string{
	"add", "am", "apply", "bisect", "checkout", "cherry-pick", "clone", "commit", "fast-import", "fetch", "filter-branch", "gc",
	"maintenance", "merge", "mergetool", "mv", "pack-refs", "prune", "pull", "push", "read-tree", "rebase", "receive-pack", "repack",
	"reset", "restore", "revert", "rm", "sparse-checkout", "stash", "submodule", "switch", "update-index", "update-ref", "worktree",
}

// optionsWithValue are git's own options that take the next argument.
var optionsWithValue = []string{"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--super-prefix", "--attr-source"}

// Git is a running git that may write.
type Git struct {
	proc.Process
	Verb string

	dirs    []string // where it works: its directory, and those that its arguments and environment name
	private bool     // its directory is closed to us
}

// Command names the git without its arguments, which may hold secrets.
func (g Git) Command() string { return strings.TrimSpace("git " + g.Verb) }

func (g Git) String() string { return proc.Process{PID: g.PID, Name: g.Command()}.String() }

func runningGits(procs *proc.Table) []Git {
	children := map[int][]proc.Process{}
	for _, p := range procs.All() {
		children[p.PPID] = append(children[p.PPID], p)
	}
	var gits []Git
	for _, p := range procs.All() {
		if p.Name != "git" && !strings.HasPrefix(p.Name, "git-") {
			continue
		}
		args, _ := p.Args()
		verb, rest, named := parseArguments(args)
		if (p.Name == "git" || slices.Contains(writers, verb)) && mayWrite(p, verb, rest, children[p.PID]) {
			gits = append(gits, locate(p, verb, named))
		}
	}
	return gits
}

// parseArguments returns git's subcommand, what follows it, and the directories that the arguments name.
func parseArguments(args []string) (verb string, rest, named []string) {
	if len(args) == 0 {
		return "", nil, nil
	}
	rest = args[1:]
	if dashed, ok := strings.CutPrefix(filepath.Base(args[0]), "git-"); ok {
		verb = dashed
	}
	for ; verb == "" && len(rest) > 0; rest = rest[1:] {
		option, value, joined := strings.Cut(rest[0], "=")
		if !joined && slices.Contains(optionsWithValue, option) && len(rest) > 1 {
			rest, value = rest[1:], rest[1]
		}
		switch {
		case option == "--git-dir", option == "-C" && filepath.IsAbs(value):
			named = append(named, value)
		case !strings.HasPrefix(option, "-"):
			verb = option
		}
	}
	if verb == "clone" || verb == "init" || verb == "receive-pack" {
		named = append(named, rest[max(0, len(rest)-1):]...)
	}
	return verb, rest, named
}

func mayWrite(p proc.Process, verb string, rest []string, children []proc.Process) bool {
	switch {
	case slices.Contains(readers, verb):
		return false
	case verb == "stash" && len(rest) > 0:
		return rest[0] != "list" && rest[0] != "show"
	case slices.Contains(writers, verb):
		return true
	}
	// An alias leaves the work to a child git, which is judged by itself; a listing may sit in its
	// pager, with its output either still piped there or closed.
	output, _ := os.Readlink(p.Link("fd/1"))
	return !slices.ContainsFunc(children, func(child proc.Process) bool {
		input, _ := os.Readlink(child.Link("fd/0"))
		return child.Name == "git" || (strings.HasPrefix(input, "pipe:") && (output == input || output == ""))
	})
}

func locate(p proc.Process, verb string, named []string) Git {
	g := Git{Process: p, Verb: verb}
	cwd, err := os.Readlink(p.Link("cwd"))
	g.private = os.IsPermission(err)
	environment, _ := p.Environ()
	for _, entry := range environment {
		if name, value, _ := strings.Cut(entry, "="); name == "GIT_DIR" || name == "GIT_COMMON_DIR" {
			named = append(named, value)
		}
	}
	for _, dir := range named {
		if filepath.IsAbs(dir) {
			g.dirs = append(g.dirs, dir)
		} else if cwd != "" {
			g.dirs = append(g.dirs, filepath.Join(cwd, dir))
		}
	}
	if cwd != "" {
		g.dirs = append(g.dirs, cwd)
	}
	return g
}

// worksIn reports whether g is in w itself, and whether it is in any worktree of w's repository.
func (g Git) worksIn(w Worktree, siblings []Worktree) (here, inRepository bool) {
	for _, dir := range g.dirs {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			if at, err := Enclosing(resolved); err == nil && at.Common == w.Common {
				here, inRepository = here || at.GitDir == w.GitDir, true
			}
		}
	}
	// In a container the same directory has another path, so compare the directories themselves.
	if cwd, err := os.Stat(g.Link("cwd")); err == nil {
		for _, sibling := range siblings {
			if sameDir(cwd, sibling.Top) || sameDir(cwd, sibling.GitDir) {
				here, inRepository = here || sibling.GitDir == w.GitDir, true
			}
		}
	}
	// These two make or change a worktree other than the one they run in.
	return here || (inRepository && (g.Verb == "worktree" || g.Verb == "receive-pack")), inRepository
}

func sameDir(info os.FileInfo, dir string) bool {
	other, err := os.Stat(dir)
	return err == nil && os.SameFile(info, other)
}
