package safefile_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/unjam-dev/unjam/internal/sys/safefile"
	"github.com/unjam-dev/unjam/internal/testkit"
)

func TestReadTakesOnlySmallRegularFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	testkit.Write(t, "fits", "1234")
	testkit.Write(t, "long", "12345")
	testkit.Check(t, errors.Join(os.Symlink("fits", "link"), syscall.Mkfifo("fifo", 0o644), os.Mkdir("dir", 0o755)))
	for name, want := range map[string]error{
		"fits": nil, "long": safefile.ErrTooLarge, "absent": fs.ErrNotExist,
		"link": safefile.ErrNotRegular, "fifo": safefile.ErrNotRegular, "dir": safefile.ErrNotRegular,
	} {
		if content, _, err := safefile.Read(name, 4); !errors.Is(err, want) || (want == nil && string(content) != "1234") {
			t.Errorf("%s: got %q and %v, want %v", name, content, err, want)
		}
	}
}

func TestRenameNewReplacesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	testkit.Write(t, "old", "old")
	testkit.Write(t, "new", "new")
	if err := safefile.RenameNew("old", "new"); !errors.Is(err, fs.ErrExist) || testkit.Read(t, "new") != "new" {
		t.Errorf("got %v", err)
	}
}

func TestFlockExcludesUntilClosed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	first, err := safefile.TryFlock(path, os.O_RDWR|os.O_CREATE, 0o644)
	testkit.Check(t, err)
	if _, err := safefile.Flock(t.Context(), path, os.O_RDONLY, 0, 0); !errors.Is(err, safefile.ErrLocked) {
		t.Fatalf("got %v", err)
	}
	go first.Close() //nolint:errcheck // the wait below fails if this does
	second, err := safefile.Flock(t.Context(), path, os.O_RDONLY, 0, testkit.Patience)
	testkit.Check(t, err)
	testkit.Check(t, second.Close())
}

func TestNewDirectoriesAndFilesStaySharedWithAGroup(t *testing.T) {
	shared := t.TempDir()
	testkit.Check(t, os.Chmod(shared, 0o770|fs.ModeSetgid))
	deep := filepath.Join(shared, "a", "b")
	testkit.Check(t, safefile.MkdirLike(deep))
	info, err := os.Stat(deep)
	testkit.Check(t, err)
	if info.Mode() != fs.ModeDir|fs.ModeSetgid|0o770 || safefile.PermIn(deep) != 0o660 {
		t.Errorf("got %s, and %s for files", info.Mode(), safefile.PermIn(deep))
	}
}
