package gitrepo

import (
	"strings"
	"testing"

	"github.com/unjam-dev/unjam/internal/sys/proc"
)

// The console scans while it fixes. If a scan's git counted as at work, the fix would be refused.
func TestTheGitsOfAScanAreNotAtWork(t *testing.T) {
	for line, writes := range map[string]bool{
		"config -z --name-only --get-regexp filter": false, "config --list": false, "hash-object --stdin-paths": false,
		"commit-tree -p HEAD tree": false, "config user.name deploy": true, "config --edit": true,
	} {
		words := strings.Fields(line)
		if got := mayWrite(proc.Process{}, words[0], words[1:], nil); got != writes {
			t.Errorf("git %s: may write is %v", line, got)
		}
	}
}
