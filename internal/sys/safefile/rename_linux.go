package safefile

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// RenameNew renames from to to, and fails with fs.ErrExist rather than replace anything.
func RenameNew(from, to string) error {
	err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.EINVAL) { // NFS lacks the flag
		return renameByLink(from, to)
	}
	if err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}

func renameByLink(from, to string) error {
	if info, err := os.Lstat(from); err == nil && info.IsDir() {
		return os.Rename(from, to) // which refuses an existing directory
	}
	if err := os.Link(from, to); err != nil {
		return err
	}
	return os.Remove(from)
}
