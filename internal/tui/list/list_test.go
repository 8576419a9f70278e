package list

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func rows(ids ...string) []Row[string] {
	var made []Row[string]
	for _, id := range ids {
		made = append(made, Row[string]{ID: id, Item: id, Search: Fields{Subject: id}.Searchable()})
	}
	return made
}

func TestTheCursorFollowsItsRow(t *testing.T) {
	var l List[string]
	l.Set(rows("a", "b", "c"))
	l.Move(1)
	for _, step := range []struct{ rows, want string }{{"x y a b c", "b"}, {"b", "b"}, {"c b a", "b"}, {"c a", "a"}, {"c", "c"}, {"", ""}} {
		l.Set(rows(strings.Fields(step.rows)...))
		if got, _ := l.Current(); got.ID != step.want {
			t.Fatalf("among %q the cursor is on %q, want %q", step.rows, got.ID, step.want)
		}
	}
}

func TestMarksDieWithTheirRows(t *testing.T) {
	var l List[string]
	l.Set(rows("a", "b"))
	l.Mark("a", true)
	l.Mark("b", true)
	l.Set(rows("b"))
	l.Set(rows("a", "b"))
	if got := l.MarkedItems(); !slices.Equal(got, []string{"b"}) {
		t.Fatalf("marked: %v", got)
	}
}

func TestTheWindowAlwaysHoldsTheCursor(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var l List[string]
		for range 20 {
			if rapid.Bool().Draw(t, "replace") || l.Len() == 0 {
				var made []Row[string]
				size := rapid.IntRange(1, 6).Draw(t, "group size")
				for i := range rapid.IntRange(1, 60).Draw(t, "rows") {
					made = append(made, Row[string]{ID: fmt.Sprint(i), Group: fmt.Sprint(i / size)})
				}
				l.Set(made)
			}
			l.Move(rapid.IntRange(-30, 30).Draw(t, "move"))
			height := rapid.IntRange(1, 20).Draw(t, "height")
			window := l.Window(height)
			if len(window) > height || !slices.ContainsFunc(window, func(s Slot[string]) bool { return s.Cursor }) {
				t.Fatalf("%d lines for a height of %d: %v", len(window), height, window)
			}
		}
	})
}

func TestFilters(t *testing.T) {
	row := Fields{Verdict: "stale", Kind: "agent-lock", Holder: "Planner", Subject: "live/**", Place: "redis://cache:6379"}.Searchable()
	for typed, want := range map[string]bool{
		"": true, "plan": true, "PLAN stale": true, "plan git": false, "!plan": false, "!git": true, "!": true, "kind:": true,
		"live": true, "verdict:live": false, "!verdict:live": true, "verdict:live,stale": true, "verdict:live,": false,
		"by:planner": true, "cache:6379": true, "colour:red": false, "verdict": false,
	} {
		if got := Parse(typed).Matches(row); got != want {
			t.Errorf("%q: got %v, want %v", typed, got, want)
		}
	}
}
