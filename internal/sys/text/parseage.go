package text

import (
	"errors"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

// ParseAge reads a length of time that may be zero, and may be given in days or weeks too.
func ParseAge(typed string) (time.Duration, error) {
	parsed, err := str2duration.ParseDuration(strings.ToLower(strings.TrimSpace(typed)))
	if err != nil || parsed < 0 {
		return 0, errors.New("write a number and a unit, such as 90s, 10m, 12h or 7d")
	}
	return parsed, nil
}
