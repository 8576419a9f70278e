package agentlock

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/unjam-dev/unjam/internal/gitrepo"
	"github.com/unjam-dev/unjam/internal/locks/agentlock/lockdoc"
	"github.com/unjam-dev/unjam/internal/sys/runas"
)

// askGit returns the repository's name and the branch, either of which may be empty.
func askGit(ctx context.Context, tree gitrepo.Worktree) (repo, branch string, err error) {
	owner, err := runas.For(tree.Common)
	if err != nil {
		return "", "", err
	}
	// Each of these exits 1, silently, when there is no answer.
	ask := func(args ...string) string {
		cmd := exec.CommandContext(ctx, "git", append([]string{"--git-dir", tree.GitDir}, args...)...)
		owner.Apply(cmd)
		output, failure := cmd.Output()
		if exited, _ := errors.AsType[*exec.ExitError](failure); failure != nil && (exited == nil || exited.ExitCode() != 1) {
			err = fmt.Errorf("ask git for the name of %s: %w", tree.Top, failure)
		}
		return lockdoc.Trim(string(output))
	}
	branch = ask("symbolic-ref", "--short", "-q", "HEAD")
	if repo = lockdoc.RepoName(ask("config", "--get", "remote.origin.url")); repo == "" {
		if roots := strings.Fields(ask("rev-list", "--max-parents=0", "--ignore-missing", "HEAD", "--")); len(roots) > 0 {
			repo = slices.Min(roots)
		}
	}
	return repo, branch, err
}
