# Sourced before each incident's script, in an empty directory that becomes the repository.
# A line that starts with KEEP: is someone's work, and must outlive every remedy.
set -eu

keep() { printf 'KEEP:%s\n' "$1" >>"$2"; }
commit() { mkdir -p "$(dirname "$1")"; printf '%s\n' "$2" >"$1"; git add -- "$1"; git commit -qm "$2"; }
conflicts() { if "$@" >/dev/null 2>&1; then echo "did not stop: $*" >&2; exit 1; fi; }
in_git() { git rev-parse --git-path "$1"; }

begin() {
  git init -q -b trunk "$@" .
  printf 'build/\n' >.gitignore
  for name in menu prices stock; do seq 1 9 | sed "s/^/$name /" >$name; done
  git add . && git commit -qm opening
  commit hours "nine to five"
}

# Staged, unstaged and untracked work.
busy() { keep staged prices; git add prices; keep unstaged stock; keep untracked memo; }

# The branches trunk and supplier disagree about hours.
rivals() {
  git switch -qc supplier
  commit hours "dawn to dusk"
  commit delivery "KEEP:delivery"
  git switch -q trunk
  commit sign "KEEP:sign"
  commit hours "ten to six"
}

# dies_in HOOK COMMAND...: the real command is killed when it reaches the hook.
dies_in() {
  hook=$(in_git hooks)/$1; shift
  mkdir -p "$(dirname "$hook")"
  printf '#!/bin/sh\n%s\nkill -9 $PPID\n' "${ONLY_IF:-}" >"$hook"; chmod +x "$hook"
  conflicts "$@"
  rm "$hook"
}

killed_rebase() { dies_in pre-rebase git rebase --autostash --force-rebase "$@" HEAD^; }
stash_id() { cat "$(in_git rebase-merge/autostash)"; }
lock() { printf %s "${2-}" >"$(in_git "$1")"; }
second_worktree() { git worktree add -q -b side ../side; cd ../side; }
