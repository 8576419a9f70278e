//go:build linux

package bench

import (
	"testing"

	"github.com/unjam-dev/unjam/internal/testkit"
)

func BenchmarkStatusLocks(b *testing.B) {
	few, names := withLocks(b, 10_000)
	many, _ := withLocks(b, 100_000)
	listed := testkit.JSON[struct{ Findings []struct{} }](few.Unjam("status", "--json").Exits(0))
	if len(listed.Findings) != len(names) {
		b.Fatalf("status lists %d of %d locks", len(listed.Findings), len(names))
	}
	got := compare("status --json on 10,000 agent locks", 7,
		command(b, "unjam", few, "unjam", "status", "--json"),
		cat(b, few, names),
		command(b, "unjam on 100,000", many, "unjam", "status", "--json"))
	atMost("time against cat", got[0].wall.median()/got[1].wall.median(), 3)
	atMost("100,000 against 10,000", got[2].wall.median()/got[0].wall.median(), 12)
}
