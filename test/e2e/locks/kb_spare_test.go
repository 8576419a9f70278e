package locks_test

import (
	"os"
	"testing"

	"github.com/unjam-dev/unjam/internal/testkit"
	"github.com/unjam-dev/unjam/internal/testkit/servers"
)

// refusal is a state in which a writer must stop, and what it must say.
type refusal struct{ setUp, says string }

// refuses checks that a command leaves the files, the index, HEAD and the remote as they were.
func refuses(t *testing.T, cases map[string]refusal, command ...string) {
	const state = "git rev-parse HEAD; git ls-files -s; git -C ../remote for-each-ref"
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sh := newKB(t)
			script(sh, `peer() { (cd ../peer; echo theirs > "data/$1"; git add -f .; git commit -qm peer; git push -q); }`+"\n"+c.setUp)
			files, before := testkit.Fingerprint(t, sh.Dir+"/data"), script(sh, state)
			sh.Unjam(command...).Exits(1).Says(c.says)
			testkit.Unchanged(t, sh.Dir+"/data", files)
			if after := script(sh, state); after != before {
				t.Errorf("was:\n%s\nis:\n%s", before, after)
			}
		})
	}
}

func TestKBImportSparesWork(t *testing.T) {
	t.Parallel()
	const edited = "echo WORK > data/draft.md; echo new > ../new/draft.md; "
	refuses(t, map[string]refusal{
		"nested repository":   {"git init -q data/sub; echo WORK > 'data/sub/-é b.md'", "data/sub is a repository of its own"},
		"assumed unchanged":   {edited + "git update-index --assume-unchanged data/draft.md", "--no-assume-unchanged"},
		"skipped":             {edited + "git update-index --skip-worktree data/draft.md", "--no-skip-worktree"},
		"staged, then gone":   {edited + "git add data; rm data/draft.md", "no commit holds"},
		"staged, then edited": {edited + "git add data; echo new > data/draft.md", "no commit holds"},
		"detached":            {"git switch -q --detach", "HEAD is on no branch"},
	}, "kb", "import", ".", "../new")
}

func TestKBSyncSparesWork(t *testing.T) {
	t.Parallel()
	const ignore = "echo .env >> .git/info/exclude; "
	refuses(t, map[string]refusal{
		"rewritten remote": {"echo WORK > data/w; git add .; git commit -qm w; git push -q; cd ../peer; git commit -q --allow-empty -m x; git push -qf", "rewritten"},
		"ignored file":     {ignore + "echo WORK > data/.env; peer .env", "data/.env"},
		"ignored tree":     {ignore + "mkdir data/.env; echo WORK > data/.env/a; peer .env", "data/.env/a"},
		"once committed": {ignore + "echo old > data/.env; git add -f data; git commit -qm a; git rm -q --cached data/.env; git commit -qm b; echo WORK > data/.env; peer p",
			"data/.env"},
		"staged version":    {"echo WORK > data/draft.md; git add .; echo later > data/draft.md; peer p", "staged"},
		"assumed unchanged": {"git update-index --assume-unchanged data/draft.md; echo WORK >> data/draft.md; echo a > a; git add a; git commit -qm a; echo b >> a; peer p", "--no-assume-unchanged"},
		"draft branch":      {"git switch -qc draft --track origin/main; git commit -q --allow-empty -m draft", "another name"},
		"fork":              {"git config remote.pushDefault fork; git commit -q --allow-empty -m draft", "pushes to fork"},
		"deleted branch":    {"git -C ../remote update-ref -d refs/heads/main", "no longer has"},
	}, "kb", "sync", ".")
}

func TestKBSyncKeepsWhatAMergeCommitAdded(t *testing.T) {
	t.Parallel()
	sh := newKB(t)
	peerPushes(sh, "peer.md", "a")
	script(sh, `git switch -qc side; git commit -q --allow-empty -m side; git switch -q main; git merge -q --no-ff --no-commit side
		echo WORK > data/merged.md; git add .; git commit -qm merge; echo WORK >> data/draft.md`)
	sh.Unjam("kb", "sync", ".").Exits(0).Says("merged rather than rebased")
	script(sh, "grep -q WORK data/draft.md; git -C ../remote cat-file -e main:data/merged.md; test -e data/peer.md")
}

func TestKBSyncFillsAnEmptyCloneAndShowsNoCredentials(t *testing.T) {
	t.Parallel()
	sh := newKB(t)
	url := "https://" + servers.Secret + "@" + servers.Down(t) + "/wiki"
	script(sh, "git init -q -b main ../empty; cd ../empty; git config branch.main.merge refs/heads/main; git config branch.main.remote "+url)
	failed := sh.Unjam("kb", "sync", "../empty", "--json").Exits(1)
	script(sh, "git -C ../empty config url.../remote.insteadOf "+url)
	noSecret(sh, failed, sh.Unjam("kb", "sync", "../empty", "--json").Exits(0).Says("pulled 1 commit"))
}

func TestKBWritersStayOutOfAnEnclosingRepository(t *testing.T) {
	t.Parallel()
	sh := newRepo(t)
	script(sh, "mkdir -p wiki/data; echo index > wiki/data/index.md; echo a > a.md")
	sh.Unjam("kb", "import", "lib", "a.md").Exits(2).Says("not a knowledge base")
	sh.Unjam("kb", "import", "wiki", "a.md").Exits(0).Says("1 added", "nothing was committed")
	sh.Unjam("kb", "sync", "wiki").Exits(2)
	script(sh, "git add wiki/data/index.md; git commit -qm wiki")
	sh.Unjam("kb", "import", "wiki", "a.md").Exits(0).Says("committed as")
}

func TestKBImportKeepsModesAndSaysWhatItDidNotCommit(t *testing.T) {
	t.Parallel()
	sh := newKB(t)
	script(sh, "cd ../new; echo new > draft.md; echo sub > .gitignore; chmod 600 ./*.md; chmod 644 draft.md; chmod 600 ../wiki/data/draft.md")
	sh.Unjam("kb", "import", ".", "../new").Exits(0).Says("uncommitted", "data/sub/-é b.md", "2 added")
	for _, name := range []string{"draft.md", "*.md"} {
		if info, err := os.Stat(sh.Dir + "/data/" + name); err != nil || info.Mode() != 0o600 {
			t.Errorf("%s: %v, %v", name, info.Mode(), err)
		}
	}
}
