package safefile

import (
	"os"

	"golang.org/x/sys/unix"
)

// RenameNew renames from to to, and fails with fs.ErrExist rather than replace anything.
func RenameNew(from, to string) error {
	if err := unix.RenamexNp(from, to, unix.RENAME_EXCL); err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}
