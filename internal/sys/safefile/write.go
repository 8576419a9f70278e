package safefile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Write replaces path atomically, with exactly the given permissions, and syncs it and its directory.
func Write(path string, content []byte, perm fs.FileMode) error {
	return WriteAs(path, content, perm, 0, 0)
}

// WriteAs is Write, but if root does it, the file is uid's and gid's.
func WriteAs(path string, content []byte, perm fs.FileMode, uid, gid int) error {
	dir := filepath.Dir(path)
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithStaticPermissions(perm))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if os.Geteuid() == 0 && uid != 0 {
		if err := file.Chown(uid, gid); err != nil {
			return err
		}
	}
	if _, err := file.Write(content); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return Sync(dir)
}

// Sync flushes a file or a directory to disk.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// MkdirLike creates dir and its missing parents, each with the permissions of the one above,
// so that a directory shared by a group stays shared.
func MkdirLike(dir string) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	parent := filepath.Dir(dir)
	if err := MkdirLike(parent); err != nil {
		return err
	}
	above, err := os.Stat(parent)
	if err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := os.Chmod(dir, above.Mode()&(fs.ModePerm|fs.ModeSetgid|fs.ModeSticky)|0o700); err != nil {
		return err
	}
	return Sync(parent)
}

// PermIn returns the permissions for a new file in dir: whoever may read or write dir may do so to it.
func PermIn(dir string) fs.FileMode {
	info, err := os.Stat(dir)
	if err != nil {
		return 0o600
	}
	return info.Mode().Perm()&0o664 | 0o600
}
