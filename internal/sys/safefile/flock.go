package safefile

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"syscall"
	"time"
)

// ErrLocked says that another descriptor holds the flock.
var ErrLocked = errors.New("locked by another process")

// TryFlock opens path with flag and takes its exclusive flock(2) without waiting.
// Closing the file releases it. The lock is on the file that path names now, not on one since unlinked.
func TryFlock(path string, flag int, perm fs.FileMode) (*os.File, error) {
	for {
		file, opened, err := Open(path, flag, perm)
		if err != nil {
			return nil, err
		}
		if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
			_ = file.Close()
			if errors.Is(err, syscall.EWOULDBLOCK) {
				err = ErrLocked
			}
			return nil, &fs.PathError{Op: "flock", Path: path, Err: err}
		}
		if named, err := os.Lstat(path); err == nil && os.SameFile(opened, named) {
			return file, nil
		}
		_ = file.Close()
	}
}

// Flock is TryFlock repeated for up to wait, with a jittered pause that doubles from 5 ms to 100 ms.
func Flock(ctx context.Context, path string, flag int, perm fs.FileMode, wait time.Duration) (*os.File, error) {
	deadline := time.Now().Add(wait)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		file, err := TryFlock(path, flag, perm)
		if !errors.Is(err, ErrLocked) || !time.Now().Before(deadline) {
			return file, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pause/2 + rand.N(pause/2)):
		}
	}
}
