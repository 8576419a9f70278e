package warehouse

import (
	_ "embed" // the reader's source
	"os/exec"
	"slices"
	"strings"

	"github.com/unjam-dev/unjam/internal/testkit"
)

//go:embed testdata/read_rows.py
var readRows string

// PeerAgrees checks that pyiceberg reads the same rows from some Plain tables as iceberg-go does.
func (w *Warehouse) PeerAgrees(keys ...string) {
	w.t.Helper()
	read := exec.CommandContext(w.t.Context(), testkit.Tool(w.t, "python"), append([]string{"-c", readRows, w.Dir}, keys...)...)
	read.Env = append(read.Environ(), "AWS_EC2_METADATA_DISABLED=true", "HOME="+w.Dir)
	var complaint strings.Builder
	read.Stderr = &complaint
	output, err := read.Output()
	if err != nil {
		w.t.Fatalf("pyiceberg: %v\n%s", err, complaint.String())
	}
	var want []string
	for _, key := range keys {
		for _, row := range w.Table(key).Rows() {
			want = append(want, key+"|"+row)
		}
	}
	if got := strings.Fields(string(output)); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		w.t.Errorf("pyiceberg reads %d rows that differ from the %d expected", len(got), len(want))
	}
}
