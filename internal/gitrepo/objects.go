package gitrepo

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/hex"
	"io"
	"math"
	"os"
	"path/filepath"
	"sort"
	"strings"
	"sync"

	"github.com/unjam-dev/unjam/internal/sys/safefile"
)

// commitStart returns the first bytes of a commit, or "" unless this repository stores it whole.
func (w Worktree) commitStart(id []byte) string {
	objects, name := filepath.Join(w.Common, "objects"), hex.EncodeToString(id)
	if loose, _, err := safefile.Open(filepath.Join(objects, name[:2], name[2:]), os.O_RDONLY, 0); err == nil {
		defer loose.Close()
		if header, content, _ := strings.Cut(inflateStart(bufio.NewReader(loose)), "\x00"); strings.HasPrefix(header, "commit ") {
			return content
		}
		return ""
	}
	packs, _ := os.ReadDir(filepath.Join(objects, "pack"))
	for _, entry := range packs {
		if pack, ok := strings.CutSuffix(filepath.Join(objects, "pack", entry.Name()), ".idx"); ok {
			if offset := offsetIn(pack+".idx", id); offset > 0 {
				return packedCommitStart(pack+".pack", offset)
			}
		}
	}
	return ""
}

// offsetIn looks id up in a pack's index of version 2. It returns 0 if it is not in the pack's first 2 GiB. See gitformat-pack(5).
func offsetIn(path string, id []byte) int64 {
	file, _, err := safefile.Open(path, os.O_RDONLY, 0)
	if err != nil {
		return 0
	}
	defer file.Close()
	const magic = "\xfftOc\x00\x00\x00\x02"
	var header [len(magic) + 4*256]byte // then, for each first byte, how many names have that or a lower one
	if _, err := file.ReadAt(header[:], 0); err != nil || string(header[:len(magic)]) != magic {
		return 0
	}
	upTo := func(first byte) int { return int(binary.BigEndian.Uint32(header[len(magic)+4*int(first):])) }
	from := 0
	if id[0] > 0 {
		from = upTo(id[0] - 1)
	}
	name := make([]byte, len(id))
	i, found := sort.Find(upTo(id[0])-from, func(i int) int {
		if _, err := file.ReadAt(name, int64(len(header)+(from+i)*len(id))); err != nil {
			return -1
		}
		return bytes.Compare(id, name)
	})
	var offset [4]byte // after all the names, and a CRC for each
	if _, err := file.ReadAt(offset[:], int64(len(header)+upTo(255)*(len(id)+4)+(from+i)*4)); err != nil || !found {
		return 0
	}
	return int64(max(0, int32(binary.BigEndian.Uint32(offset[:]))))
}

func packedCommitStart(path string, offset int64) string {
	file, _, err := safefile.Open(path, os.O_RDONLY, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	const commit, more = 1, 0x80
	entry := bufio.NewReader(io.NewSectionReader(file, offset, math.MaxInt32))
	b, err := entry.ReadByte()
	if b>>4&7 != commit {
		return ""
	}
	for err == nil && b&more != 0 { // the rest of its size
		b, err = entry.ReadByte()
	}
	return inflateStart(entry)
}

// inflaters are reused, since each has a window of 32 KiB.
var inflaters sync.Pool

func inflateStart(compressed *bufio.Reader) string {
	var err error
	inflater, used := inflaters.Get().(io.ReadCloser)
	if used {
		err = inflater.(zlib.Resetter).Reset(compressed, nil)
	} else {
		inflater, err = zlib.NewReader(compressed)
	}
	if err != nil {
		return ""
	}
	defer inflaters.Put(inflater)
	var start [100]byte
	n, _ := io.ReadFull(inflater, start[:])
	return string(start[:n])
}
