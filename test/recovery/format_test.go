package recovery

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unjam-dev/unjam/internal/testkit"
)

// format-1.tar.gz is a repository in which format 1 of the journal and of saved work recorded
// the abort of a rebase, and then the reclaim of config.lock. It must open in every later release.
func unpackFormat1(t *testing.T) (s *scene, entries []string) {
	t.Helper()
	s = newScene(t, systemGit)
	s.In(s.repo).Run("tar", "--no-same-owner", "-xzf", filepath.Join(testkit.Module(), "test/recovery/testdata/format-1.tar.gz")).Exits(0)
	entries, err := filepath.Glob(filepath.Join(s.repo, ".git/unjam/journal/*.json"))
	testkit.Check(t, err)
	return s, entries
}

func TestFormat1StillOpensAndUndoes(t *testing.T) {
	t.Parallel()
	s, entries := unpackFormat1(t)
	for _, path := range entries {
		testkit.Write(t, path, strings.ReplaceAll(testkit.Read(t, path), "/srv/shop", s.repo))
	}
	listed := s.journal()
	if len(listed) != 2 || listed[0].Remedy != "reclaim" || listed[1].Remedy != "abort" || listed[1].By.Host != "build-01" {
		t.Fatalf("got %+v", listed)
	}
	s.Unjam("saved", "show", listed[1].ID).Exits(0).Says("+KEEP:resolution", "+KEEP:staged")
	s.Unjam("undo", listed[1].ID, "--yes").Exits(0)
	s.Unjam("undo", listed[0].ID, "--yes").Exits(0)
	s.want(stoppedRebase + "\nstale config.lock: reclaim")
	if got := testkit.Read(t, filepath.Join(s.repo, "hours")); got != "KEEP:resolution\n" {
		t.Errorf("hours holds %q", got)
	}
}

func TestACopiedRepositoryKeepsItsSavedWorkButUndoesNothingElsewhere(t *testing.T) {
	t.Parallel()
	s, _ := unpackFormat1(t)
	abort := s.journal()[1].ID
	s.Unjam("undo", abort, "--yes").Exits(1).Says("moved or copied")
	s.Unjam("saved", "branch", abort, "back", "--yes").Exits(0)
	s.git(s.repo, "show", "back:hours").Says("KEEP:resolution")
}

func TestADamagedOrNewerEntryIsReportedBesideTheOthers(t *testing.T) {
	t.Parallel()
	s, entries := unpackFormat1(t)
	dir := filepath.Dir(entries[0])
	testkit.Write(t, filepath.Join(dir, "aaaaaaaaaaaa.json"), `{"version": 2, "id": "aaaaaaaaaaaa", "state": {}}`)
	testkit.Write(t, filepath.Join(dir, "bbbbbbbbbbbb.json"), `{"version": 1, "id`)
	s.Unjam("journal").Exits(2).Says("newer unjam", "is damaged", "abort stopped rebase")
	s.sh("lock index.lock")
	s.ageLocks()
	s.fix().Exits(0)
	if kept, err := os.ReadDir(dir); err != nil || len(kept) != 5 {
		t.Errorf("the journal has %d files: %v", len(kept), err)
	}
}
