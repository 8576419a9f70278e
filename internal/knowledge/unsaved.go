package knowledge

import (
	"context"
	"strings"
	"unicode"

	"github.com/unjam-dev/unjam/internal/sys/git"
)

// Paths here lead from the top of the checkout.

// change is a path's two letters in git status: the index against HEAD, and the file against the index.
type change string

// onlyStaged reports whether the index has a version that neither HEAD nor the file has.
func (c change) onlyStaged() bool {
	return len(c) == 2 && !strings.ContainsRune(" ?D", rune(c[0])) && c[1] != ' '
}

// changes lists the paths that git knows to differ from HEAD. untracked is "all" or "no".
func changes(ctx context.Context, runner git.Runner, untracked string) (map[string]change, error) {
	listed, err := runner.Records(ctx, "status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all", "--untracked-files="+untracked)
	changed := map[string]change{}
	for _, line := range listed {
		changed[line[3:]] = change(line[:2])
	}
	return changed, err
}

// tracked is an entry in the index. Git status says nothing of a file that has either flag.
type tracked struct {
	object           string
	regular          bool
	assumed, skipped bool // assume-unchanged, skip-worktree
}

func (b Base) index(ctx context.Context) (map[string]tracked, error) {
	listed, err := git.In(b.tree.Top).Inert().Records(ctx, "ls-files", "-z", "-v", "--stage")
	index := make(map[string]tracked, len(listed))
	for _, line := range listed {
		about, path, _ := strings.Cut(line, "\t")
		fields := strings.Fields(about) // tag, mode, object, stage
		index[path] = tracked{
			object: fields[2], regular: strings.HasPrefix(fields[1], "100"),
			assumed: unicode.IsLower(rune(about[0])), skipped: strings.EqualFold(fields[0], "S"),
		}
	}
	return index, err
}
