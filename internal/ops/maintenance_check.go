package ops

import (
	"fmt"
	"slices"
	"time"

	"github.com/unjam-dev/unjam/internal/ledger"
	"github.com/unjam-dev/unjam/internal/sys/text"
)

// CheckRuns lists what a monitor should alarm on: the root's problems, and each namespace whose latest finished
// run of some kind went wrong. With a maxAge, it adds each namespace that has had no successful optimize for that long.
func CheckRuns(root ledger.Root, maxAge time.Duration, now time.Time) []string {
	alarms := slices.Clone(root.Problems)
	var graphs []string
	for _, run := range root.Runs {
		if !slices.Contains(graphs, run.Graph) {
			graphs = append(graphs, run.Graph)
		}
	}
	if maxAge > 0 && graphs == nil {
		alarms = append(alarms, "no run is on record")
	}
	for _, graph := range graphs {
		latest := func(kind ledger.Kind, wanted func(ledger.State) bool) (ledger.Run, bool) {
			runs := slices.DeleteFunc(slices.Clone(root.Runs), func(run ledger.Run) bool { return run.Graph != graph || run.Kind != kind || !wanted(run.State) })
			if len(runs) == 0 {
				return ledger.Run{}, false
			}
			// A run that was settled late is listed ahead of newer ones.
			return slices.MaxFunc(runs, func(a, b ledger.Run) int { return a.AcceptedAt.Compare(b.AcceptedAt) }), true
		}
		for _, kind := range ledger.Kinds {
			// Someone meant a cancel, so it neither raises nor clears an alarm.
			run, ok := latest(kind, func(state ledger.State) bool { return state.Terminal() && state != ledger.Cancelled })
			if ok && (run.State != ledger.Succeeded || run.Counts.Failed > 0) {
				alarms = append(alarms, fmt.Sprintf("the latest %s on %s, %s: %s", kind.Says().Noun, graph, run.ID, run.Explanation))
			}
		}
		switch run, ok := latest(ledger.KindOptimize, func(state ledger.State) bool { return state == ledger.Succeeded }); {
		case maxAge <= 0:
		case !ok:
			alarms = append(alarms, "no optimize run on "+graph+" has succeeded")
		case now.Sub(run.AcceptedAt) > maxAge:
			alarms = append(alarms, fmt.Sprintf("the latest successful run on %s began %s ago", graph, text.Age(now.Sub(run.AcceptedAt))))
		}
	}
	return alarms
}
