package text

import (
	"fmt"
	"strings"
	"testing"
)

func TestLongListIsWrittenAsAShortOneIs(t *testing.T) {
	for _, count := range []int{0, 1, 256, 1500} {
		items := make([]map[string][]int, count)
		for i := range items {
			items[i] = map[string][]int{fmt.Sprint("é\u202e\x7f<", i): {i}}
		}
		var whole, pieces strings.Builder
		if err := WriteJSON(&whole, items, "  "); err != nil {
			t.Fatal(err)
		}
		err := WriteJSONList(&pieces, count, func(i int) map[string][]int { return items[i] }, "", "  ")
		if err != nil || pieces.String()+"\n" != whole.String() || strings.ContainsAny(whole.String(), "\u202e\x7f") {
			t.Errorf("%d items: %v\n%.200s", count, err, pieces.String())
		}
	}
}
