//go:build linux

package bench

import "testing"

func BenchmarkStatusRepositories(b *testing.B) {
	sh := withRepositories(b, 500)
	sh.Unjam("status").Exits(0).Says("No findings", "500 repositories")
	got := compare("status on 500 healthy repositories", 5,
		command(b, "unjam", sh, "unjam", "status"),
		command(b, "git status loop", sh, "sh", "-ec", `for r in *; do git -C "$r" status --porcelain; done`))
	atMost("time against the loop", got[0].wall.median()/got[1].wall.median(), 0.5)
}
