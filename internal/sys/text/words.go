package text

import (
	"fmt"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Age spells a duration in its largest unit that keeps it readable: 45s, 12m, 30h, 9d.
func Age(d time.Duration) string {
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", max(0, int(d.Seconds())))
	case d < time.Hour:
		return fmt.Sprintf("%dm", int(d.Minutes()))
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", int(d.Hours()))
	default:
		return fmt.Sprintf("%dd", int(d.Hours()/24))
	}
}

// Count spells "1 file" or "1,748 files".
func Count(n int, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, "")
}

// Some lists the first few items and counts the rest.
func Some(items []string, most int) string {
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}

// Nearest returns the candidate that typed was most likely meant to be, or "" if none is close.
func Nearest(typed string, candidates []string) string {
	nearest, least := "", max(2, len(typed)/2)+1
	for _, candidate := range candidates {
		if d := levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(candidate)); d < least {
			nearest, least = candidate, d
		}
	}
	return nearest
}
