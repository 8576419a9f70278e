package knowledge

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/unjam-dev/unjam/internal/locks/kb/kbrecord"
	"github.com/unjam-dev/unjam/internal/sys/safefile"
)

const asideDir = kbrecord.IndexDir + "/unjam-aside"

// setDebrisAside moves the files that a killed pull had begun to check out, and returns where they are now.
// Git takes them for untracked work, and would refuse every later pull.
func (b Base) setDebrisAside(ctx context.Context, up upstream) (moved []string, err error) {
	debris := b.debris(ctx, up)
	if len(debris) == 0 {
		return nil, nil
	}
	c, err := b.copier()
	if err != nil {
		return nil, err
	}
	defer c.root.Close()
	dir := filepath.Join(asideDir, time.Now().UTC().Format("20060102T150405.000000000Z"))
	for _, path := range debris {
		aside := filepath.Join(dir, path)
		if err := errors.Join(c.mkdir(filepath.Dir(aside)), c.root.Rename(path, aside)); err != nil {
			return moved, err
		}
		moved = append(moved, aside)
	}
	return moved, nil
}

// debris lists the untracked files that hold nothing but the remote's version, or its beginning.
func (b Base) debris(ctx context.Context, up upstream) []string {
	// If git cannot answer, nothing is debris, and the pull's own error stands.
	untracked, _ := up.git.Records(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	incoming, _ := up.git.Records(ctx, "ls-tree", "-z", "-r", "--name-only", "@{upstream}")
	slices.Sort(incoming)
	var debris []string
	for _, path := range untracked {
		inRoot, below := strings.CutPrefix(path, b.prefix())
		var theirs bytes.Buffer
		if _, collides := slices.BinarySearch(incoming, path); !collides || !below || up.git.Stream(ctx, &theirs, "cat-file", "--filters", "@{upstream}:"+path) != nil {
			continue
		}
		if ours, _, err := safefile.Read(filepath.Join(b.Root, inRoot), int64(theirs.Len())); err == nil && bytes.HasPrefix(theirs.Bytes(), ours) {
			debris = append(debris, inRoot)
		}
	}
	return debris
}
