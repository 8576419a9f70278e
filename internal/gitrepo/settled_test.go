package gitrepo

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/unjam-dev/unjam/internal/testkit"
)

func committed(t *testing.T, format, then string) Worktree {
	sh := testkit.NewShell(t, testkit.Dir(t))
	sh.Run("sh", "-ec", `git init -q -b main --object-format=`+format+`; git config user.name a; git config user.email a@example.com
		mkdir dir; for name in a 'dir/é b' dir/12345678 $(seq 20); do echo "$name" > "$name"; done
		git add .; git commit -qm one; echo more >> a; git commit -qam two; `+then).Exits(0)
	w, err := At(sh.Dir)
	testkit.Check(t, err)
	return w
}

func TestNothingStaged(t *testing.T) {
	t.Parallel()
	for then, want := range map[string]bool{
		"": true, "echo edit >> a": true, "git gc -q": true, "git switch -q --detach": true,
		"git update-index --index-version 4": true, "git update-index --skip-worktree a; git write-tree": true,

		"echo edit >> a; git add a": false, "echo edit >> a; git add a; git write-tree": false, "git rm -q --cached a": false,
		"git gc -q; git reset -q --soft HEAD^": false, "git read-tree HEAD^": false, "git switch -q --orphan new": false,
		"git update-index --split-index": false, "rm .git/index": false, "rm -rf .git/objects/??": false,
	} {
		for _, format := range []string{"sha1", "sha256"} {
			if got := committed(t, format, then).NothingStaged(); got != want {
				t.Errorf("%s, after %q: got %t", format, then, got)
			}
		}
	}
}

func TestNothingStagedIsNotFooledByDamage(t *testing.T) {
	t.Parallel()
	w, random := committed(t, "sha1", "git gc -q; git reset -q --soft HEAD^"), testkit.Rand(t)
	files, err := filepath.Glob(w.File("objects/pack/pack-*"))
	testkit.Check(t, err)
	for _, path := range append(files, w.File("index"), w.File("packed-refs")) {
		sound := testkit.Read(t, path)
		testkit.Check(t, os.Chmod(path, 0o600))
		for range 200 {
			damaged := []byte(sound[:len(sound)-random.IntN(2)*random.IntN(len(sound))])
			for range 8 {
				damaged[random.IntN(len(damaged))] = byte(random.Uint32())
			}
			if testkit.Write(t, path, string(damaged)); w.NothingStaged() {
				t.Fatalf("fooled by %s", path)
			}
		}
		testkit.Write(t, path, sound)
	}
}
