package git

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

type setting struct{ key, value string }

// keptVariables say who the operator is and how they reach remotes. Any other GIT_ variable
// could point git at a different repository, index or object store.
var keptVariables = []string{
	"GIT_AUTHOR_NAME=", "GIT_AUTHOR_EMAIL=", "GIT_COMMITTER_NAME=", "GIT_COMMITTER_EMAIL=",
	"GIT_CONFIG_GLOBAL=", "GIT_CONFIG_SYSTEM=", "GIT_CONFIG_NOSYSTEM=", "GIT_EXEC_PATH=",
	"GIT_SSH", "GIT_SSL_", "GIT_ASKPASS=", "GIT_PROXY_",
}

func redirectsGit(entry string) bool {
	return strings.HasPrefix(entry, "GIT_") &&
		!slices.ContainsFunc(keptVariables, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
}

// inertVerbs read no work tree and write no ref, so they spare us a look at the configuration.
var inertVerbs = []string{
	"cat-file", "commit-tree", "config", "diff-tree", "for-each-ref", "fsck", "ls-tree", "rev-list", "rev-parse", "version",
}

func (r Runner) environment(verb string) []string {
	env := []string{"LC_ALL=C", "GIT_TERMINAL_PROMPT=0", "GIT_EDITOR=true", "GIT_SEQUENCE_EDITOR=true", "GIT_PAGER=cat", "GIT_OPTIONAL_LOCKS=0"}
	settings := []setting{
		{"core.fsmonitor", "false"}, {"color.ui", "false"}, {"core.quotePath", "false"},
		{"gc.auto", "0"}, {"maintenance.auto", "false"}, {"submodule.recurse", "false"},
	}
	if !r.configured {
		env = append(env, "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none", "GIT_NO_REPLACE_OBJECTS=1")
		settings = append(settings, setting{"core.hooksPath", "/dev/null"}, setting{"core.fsync", "all"}, setting{"core.splitIndex", "false"})
		if !slices.Contains(inertVerbs, verb) && r.programs != nil {
			settings = append(settings, r.programs()...)
		}
	}
	// Variables, unlike -c, can name a key that holds an equals sign.
	for i, s := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, s.key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, s.value))
	}
	return append(env, fmt.Sprintf("GIT_CONFIG_COUNT=%d", len(settings)))
}

// Inert returns the runner for a command that reads no file in the work tree, such as
// diff-index --cached, and so can start no filter. It saves one git process.
func (r Runner) Inert() Runner {
	r.programs = nil
	return r
}

// configuredPrograms returns the settings that switch off each filter, hook and merge driver,
// which git can only disable by name.
func configuredPrograms(r Runner) []setting {
	// If the configuration cannot be read, the command that follows fails for the same reason.
	keys, _ := r.Records(context.Background(), "config", "-z", "--name-only", "--get-regexp", `^(filter|hook|merge)\..*\.`)
	var off []setting
	for _, key := range keys {
		dot := strings.LastIndexByte(key, '.')
		name := key[:dot+1]
		switch section, _, _ := strings.Cut(key, "."); section {
		case "filter":
			off = append(off, setting{name + "clean", ""}, setting{name + "smudge", ""}, setting{name + "process", ""}, setting{name + "required", "false"})
		case "hook":
			off = append(off, setting{name + "enabled", "false"})
		case "merge":
			off = append(off, setting{name + "driver", "exit 1"}) // counts as a conflict
		}
	}
	return off
}
