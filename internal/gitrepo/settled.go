package gitrepo

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"path/filepath"
	"strings"

	"github.com/unjam-dev/unjam/internal/sys/safefile"
)

// plainLimit bounds the files that are read to spare a git. Beside a larger one, starting git costs little.
const plainLimit = 4 << 20

// NothingStaged reports whether the files alone show that the index holds HEAD's tree. The index
// caches its tree's name until anything is staged, and git diff --cached trusts that too.
// False proves nothing: ask git.
func (w Worktree) NothingStaged() bool {
	head := w.head()
	if head == nil {
		return false
	}
	index, _, _ := safefile.Read(w.File("index"), plainLimit)
	tree := cachedTree(index, len(head))
	return tree != nil && strings.HasPrefix(w.commitStart(head), "tree "+hex.EncodeToString(tree)+"\n")
}

// head returns HEAD's object name, or nil unless that is detached or on a plain branch.
func (w Worktree) head() []byte {
	name := w.Line("HEAD")
	if branch, ok := strings.CutPrefix(name, "ref: "); ok && strings.HasPrefix(branch, "refs/heads/") && filepath.IsLocal(branch) {
		loose, _, err := safefile.Read(filepath.Join(w.Common, branch), pointerLimit)
		if name = strings.TrimSpace(string(loose)); safefile.Missing(err) {
			packed, _, _ := safefile.Read(filepath.Join(w.Common, "packed-refs"), plainLimit)
			if before, _, found := bytes.Cut(packed, []byte(" "+branch+"\n")); found {
				name = string(before[bytes.LastIndexByte(before, '\n')+1:])
			}
		}
	}
	if id, err := hex.DecodeString(name); err == nil && (len(id) == 20 || len(id) == 32) {
		return id
	}
	return nil
}

// cachedTree returns the root of an index's TREE extension, if that is valid. See gitformat-index(5).
func cachedTree(index []byte, idSize int) []byte {
	extensions := afterEntries(index, idSize)
	var tree []byte
	for len(extensions) > idSize { // the checksum comes last
		name, size := extensions[:4], int(binary.BigEndian.Uint32(extensions[4:]))
		if optional := 'A' <= name[0] && name[0] <= 'Z'; !optional || size < 0 || size > len(extensions)-8 {
			return nil // a split or sparse index has more to it than this file
		}
		// The root comes first: an empty path, its count of entries or -1, that of its subtrees, and its name.
		if counts, rest, _ := bytes.Cut(extensions[8:8+size], []byte("\n")); string(name) == "TREE" &&
			len(counts) > 1 && counts[0] == 0 && counts[1] != '-' && len(rest) >= idSize {
			tree = rest[:idSize]
		}
		extensions = extensions[8+size:]
	}
	return tree
}

// afterEntries returns nil for an index that it cannot follow, or that has a conflict.
func afterEntries(index []byte, idSize int) []byte {
	const header, statSize, extended, stage = 12, 40, 0x4000, 0x3000
	if len(index) < header {
		return nil
	}
	version, rest := binary.BigEndian.Uint32(index[4:]), index[header:]
	for range binary.BigEndian.Uint32(index[8:]) {
		at := statSize + idSize + 2
		if version < 2 || version > 4 || len(rest) < at+2 {
			return nil
		}
		flags := binary.BigEndian.Uint16(rest[at-2:])
		if flags&extended != 0 {
			at += 2
		}
		if version == 4 { // the path starts with how much of the last one to drop
			_, size := binary.Uvarint(rest[at:])
			at += max(0, size)
		}
		length := bytes.IndexByte(rest[at:], 0)
		if at += length + 1; version < 4 {
			at = (at + 7) &^ 7
		}
		if length < 0 || at > len(rest) || flags&stage != 0 {
			return nil
		}
		rest = rest[at:]
	}
	return rest
}
