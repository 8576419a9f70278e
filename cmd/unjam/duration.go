package main

import (
	"errors"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

// age is a flag's duration that may be given in days or weeks too.
type age time.Duration

func (a *age) Set(typed string) error {
	parsed, err := str2duration.ParseDuration(strings.ToLower(strings.TrimSpace(typed)))
	if err != nil || parsed < 0 {
		return errors.New("write a number and a unit, such as 90s, 10m, 12h or 7d")
	}
	*a = age(parsed)
	return nil
}

func (a *age) String() string { return str2duration.String(time.Duration(*a)) }

func (*age) Type() string { return "duration" }
