package terraform

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/unjam-dev/unjam/internal/finding"
	"github.com/unjam-dev/unjam/internal/locks"
	"github.com/unjam-dev/unjam/internal/sys/crashpoint"
	"github.com/unjam-dev/unjam/internal/sys/proc"
	"github.com/unjam-dev/unjam/internal/sys/safefile"
)

// local is the local backend. Its real lock is a POSIX lock on the state file; the info file beside it only describes that.
type local struct{}

// stateName returns the name of the state file that an info file describes, or "".
func stateName(infoName string) string {
	if rest, ok := strings.CutSuffix(infoName, ".lock.info"); ok && strings.HasPrefix(rest, ".") {
		return rest[1:]
	}
	return ""
}

func statePath(infoPath string) string {
	path := filepath.Join(filepath.Dir(infoPath), stateName(filepath.Base(infoPath)))
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

func scanLocal(look locks.Look) []finding.Finding {
	paths := look.Named(".terraform.tfstate.lock.info")
	for _, path := range look.Marked {
		if name := stateName(filepath.Base(path)); name != "" && name != "terraform.tfstate" {
			paths = append(paths, path)
		}
	}
	var found []finding.Finding
	for _, path := range paths {
		if f, _, ok := judgeLocal(path, look.Procs); ok {
			found = append(found, f)
		}
	}
	return found
}

// writerOf asks the kernel who has the state file locked, which takes nothing and sees into every container.
func writerOf(state string, procs *proc.Table) (held bool, pid int, err error) {
	file, _, err := safefile.Open(state, os.O_RDONLY, 0)
	if safefile.Missing(err) {
		return false, 0, nil
	} else if err != nil {
		listed, _ := proc.FileLocks()
		info, unseen := os.Lstat(state)
		if i := slices.IndexFunc(listed, func(l proc.FileLock) bool {
			return unseen == nil && l.Kind == "POSIX" && !l.Waiting && procs.Covers(l, state, info)
		}); i >= 0 {
			return true, listed[i].PID, nil
		}
		return false, 0, err
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_RDLCK}
	if err := unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock); err != nil {
		return false, 0, err
	}
	return lock.Type != unix.F_UNLCK, max(0, int(lock.Pid)), nil
}

func judgeLocal(path string, procs *proc.Table) (f finding.Finding, document []byte, ok bool) {
	stat, err := os.Lstat(path)
	if err != nil {
		return f, nil, false
	}
	state, dir := statePath(path), filepath.Dir(path)
	f = finding.Finding{Title: filepath.Base(state), Subject: state, Path: path, Worktree: dir, Directory: dir, Since: stat.ModTime()}
	document, _, problem := safefile.Read(path, infoLimit)
	var info lockInfo
	if problem == nil {
		info, problem = parseInfo(document)
	}
	info.describe(&f)
	f.ID = finding.NewID(f.Kind, path, string(document))
	held, pid, err := writerOf(state, procs)
	if !safefile.Exists(path) {
		return f, nil, false // the run ended while we looked
	}
	doubt := procs.Elsewhere(state)
	f.Verdict = finding.Unknown
	switch {
	case held:
		f.Verdict, f.Holder.PID, f.Evidence = finding.Live, pid, []string{"a process that cannot be seen from here holds the state file's POSIX lock"}
		if p, err := procs.Get(pid); err == nil {
			f.Evidence[0], f.Processes = p.String()+" holds the state file's POSIX lock", locks.Running([]proc.Process{p})
		}
		return f, document, true
	case problem != nil:
		f.Evidence = []string{"this is not a readable lock: " + problem.Error(), "no process is seen to hold the state file's lock"}
	case err != nil:
		f.Evidence = []string{"the state file's lock cannot be checked: " + err.Error(), "run as its owner or root"}
	case doubt != "" && f.Holder.Host != proc.Host():
		f.Evidence = []string{"no process is seen to hold the state file's lock, but " + doubt, "ask " + info.Who + " whether the run has ended"}
	default:
		f.Verdict, f.Evidence = finding.Stale, []string{
			"no process holds the state file's POSIX lock, so the run died", "it blocks nothing, but that run may be half done: plan before you apply",
		}
	}
	if proved := f.Verdict == finding.Stale; document != nil && err == nil {
		f.Remedies = []finding.Remedy{{Name: finding.Reclaim, Summary: "delete the info file, keeping a copy", Recommended: proved, NeedsForce: !proved}}
	}
	return f, document, true
}

type savedInfo struct {
	Document []byte `json:"document"`
}

func (local) Recheck(_ context.Context, f finding.Finding) (finding.Finding, error) {
	now, _, ok := judgeLocal(f.Path, proc.Look())
	if !ok {
		return now, locks.ErrChanged
	}
	return now, nil
}

func (local) Preview(_ context.Context, order locks.Order) (finding.Plan, error) {
	return finding.Plan{
		Saves: []string{"the info file, in the journal"},
		Steps: []string{"lock the state file for a moment, so that no run can start", "delete " + order.Finding.Path + "; the state is not touched"},
	}, nil
}

func (local) Save(_ context.Context, order locks.Order) (json.RawMessage, error) {
	now, document, _ := judgeLocal(order.Finding.Path, proc.Look())
	if now.ID != order.Finding.ID {
		return nil, locks.ErrChanged
	}
	return json.Marshal(savedInfo{document})
}

// withState calls change while no run holds the state, and none can take it.
func withState(order locks.Order, change func(saved []byte) error) error {
	var kept savedInfo
	if err := json.Unmarshal(order.Saved, &kept); err != nil {
		return locks.Untouched(err)
	}
	state, _, err := safefile.Open(statePath(order.Finding.Path), os.O_RDONLY, 0)
	if err == nil {
		defer state.Close()
		err = unix.FcntlFlock(state.Fd(), setLock, &unix.Flock_t{Type: unix.F_RDLCK})
		if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
			return fmt.Errorf("%w: a run holds the state", locks.ErrChanged)
		}
	}
	if err != nil && !safefile.Missing(err) {
		return locks.Untouched(err)
	}
	return change(kept.Document)
}

func (local) Act(_ context.Context, order locks.Order) (locks.Outcome, error) {
	path := order.Finding.Path
	return locks.Outcome{Result: finding.Result{Summary: "deleted " + path}}, withState(order, func(saved []byte) error {
		if now, _, err := safefile.Read(path, infoLimit); err != nil || !bytes.Equal(now, saved) {
			return locks.ErrChanged
		}
		crashpoint.Reached("terraform-checked")
		return locks.Untouched(os.Remove(path))
	})
}

func (local) PreviewUndo(_ context.Context, order locks.Order) (finding.Plan, error) {
	if now, _, there := judgeLocal(order.Finding.Path, proc.Look()); there && now.ID != order.Finding.ID {
		return finding.Plan{}, fmt.Errorf("a newer lock is in its place: %s", now.Evidence[0])
	}
	return finding.Plan{Steps: []string{"put " + order.Finding.Path + " back"}}, nil
}

func (l local) Undo(ctx context.Context, order locks.Order) (finding.Result, error) {
	return finding.Result{Summary: "put back " + order.Finding.Path}, withState(order, func(saved []byte) error {
		if _, err := l.PreviewUndo(ctx, order); err != nil {
			return locks.Untouched(err)
		}
		return safefile.Write(order.Finding.Path, saved, 0o600)
	})
}
