package safefile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// CreateFor creates a file that does not exist yet, on behalf of whoever owns its directory:
// if root makes it, it is theirs, and whoever may write the directory may write it.
func CreateFor(path string) (*os.File, error) {
	file, _, err := Open(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	dir := filepath.Dir(path)
	_ = file.Chmod(PermIn(dir)) // some file systems have no permissions
	if err := giveTo(dir, file.Chown); err != nil {
		_ = file.Close()
		_ = os.Remove(path)
		return nil, err
	}
	return file, nil
}

// Touch makes an empty file with CreateFor, unless something is there.
func Touch(path string) error {
	if Exists(path) {
		return nil
	}
	file, err := CreateFor(path)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return file.Close()
}

// MkdirFor creates dir and its missing parents on behalf of whoever owns the directory above them.
// They follow the umask, but a group that may write above may write in them.
func MkdirFor(dir string) error {
	if _, err := os.Stat(dir); !Missing(err) {
		return err
	}
	parent := filepath.Dir(dir)
	if err := MkdirFor(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o777); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	made, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer made.Close()
	if above, err := os.Stat(parent); err == nil && above.Mode()&fs.ModeSticky == 0 && above.Mode()&0o020 != 0 {
		_ = made.Chmod(above.Mode() & (0o775 | fs.ModeSetgid))
	}
	return giveTo(parent, made.Chown)
}

func giveTo(dir string, chown func(uid, gid int) error) error {
	if os.Geteuid() != 0 {
		return nil
	}
	var owner syscall.Stat_t
	if err := syscall.Stat(dir, &owner); err != nil || owner.Uid == 0 && owner.Mode&0o020 == 0 {
		return err
	}
	return chown(int(owner.Uid), int(owner.Gid))
}
