package kblock

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/unjam-dev/unjam/internal/testkit"
)

func lockFile(root string) string { return filepath.Join(root, ".cartographer.lock") }

func TestHoldAndRelease(t *testing.T) {
	root := testkit.Dir(t)
	testkit.Write(t, lockFile(root), "4194305\n2026-09-01T10:00:00Z\na holder that crashed and had a long label\n")
	before, _ := os.Stat(lockFile(root))
	lock, err := Acquire(t.Context(), root, Options{Label: "nightly\nimport"})
	testkit.Check(t, err)
	if notes := lock.Notes(); len(notes) != 1 || !strings.Contains(notes[0], "pid 4194305") {
		t.Errorf("notes: %q", notes)
	}
	if record := testkit.Read(t, lockFile(root)); !regexp.MustCompile(fmt.Sprintf(`^%d\n[0-9T:-]{19}Z\nnightly import\n$`, os.Getpid())).MatchString(record) {
		t.Errorf("record: %q", record)
	}
	_, err = Acquire(t.Context(), root, Options{Wait: 10 * time.Millisecond})
	if busy, _ := errors.AsType[*BusyError](err); busy == nil || busy.PID != os.Getpid() || busy.Label != "nightly import" {
		t.Errorf("second holder: %v", err)
	}
	waited := make(chan error)
	go func() {
		next, err := Acquire(t.Context(), root, Options{Wait: testkit.Patience})
		if err == nil {
			err = next.Release()
		}
		waited <- err
	}()
	testkit.Check(t, errors.Join(lock.Release(), <-waited))
	if after, err := os.Stat(lockFile(root)); err != nil || after.Size() != 0 || !os.SameFile(before, after) {
		t.Errorf("the file must stay, empty: %v, %v", after, err)
	}
}

func TestReleaseReportsAnUnlinkedLock(t *testing.T) {
	root := testkit.Dir(t)
	lock, err := Acquire(t.Context(), root, Options{})
	testkit.Check(t, errors.Join(err, os.Remove(lockFile(root))))
	if err := lock.Release(); err == nil || !strings.Contains(err.Error(), "removed while it was held") {
		t.Fatalf("got %v", err)
	}
}

func TestSymlinkIsNotFollowed(t *testing.T) {
	root := testkit.Dir(t)
	testkit.Write(t, root+"/precious", "keep")
	testkit.Check(t, os.Symlink("precious", lockFile(root)))
	if _, err := Acquire(t.Context(), root, Options{}); err == nil || testkit.Read(t, root+"/precious") != "keep" {
		t.Fatalf("got %v", err)
	}
}

func TestWithoutFlockThePIDDecides(t *testing.T) {
	root := testkit.Dir(t)
	unsupported := func(path string, _ int, _ fs.FileMode) (*os.File, error) {
		return nil, &fs.PathError{Op: "flock", Path: path, Err: syscall.ENOLCK}
	}
	other := testkit.Start(t, exec.Command("sleep", "600"))
	testkit.Write(t, lockFile(root), fmt.Sprintln(other.Process.Pid))
	if _, err := acquire(t.Context(), root, Options{}, unsupported); !errors.As(err, new(*BusyError)) {
		t.Fatalf("beside a running holder: %v", err)
	}
	_, _ = other.Process.Kill(), other.Wait()
	lock, err := acquire(t.Context(), root, Options{}, unsupported)
	testkit.Check(t, err)
	if notes := strings.Join(lock.Notes(), "\n"); !lock.Weak() || !strings.Contains(notes, "weaker") || !strings.Contains(notes, "took the lock over") {
		t.Errorf("notes: %s", notes)
	}
	if testkit.Check(t, lock.Release()); testkit.Read(t, lockFile(root)) != "" {
		t.Error("the record was left")
	}
}

func TestLockIsExcludedOnceInALinkedWorktree(t *testing.T) {
	dir := testkit.Dir(t)
	sh := testkit.NewShell(t, dir)
	sh.Run("sh", "-ec", `git init -q main; cd main; git -c user.name=t -c user.email=t@t commit -q --allow-empty -m a
		git worktree add -q ../linked; printf '*.bak' > .git/info/exclude`).Exits(0)
	for range 2 {
		lock, err := Acquire(t.Context(), dir+"/linked", Options{})
		testkit.Check(t, err)
		testkit.Check(t, lock.Release())
	}
	if got := testkit.Read(t, dir+"/main/.git/info/exclude"); got != "*.bak\n.cartographer/\n.cartographer.lock\n" {
		t.Errorf("exclude: %q", got)
	}
	if status := sh.Run("git", "-C", "linked", "status", "--porcelain").Exits(0).Stdout; status != "" {
		t.Errorf("status: %q", status)
	}
}
