package main

import (
	"time"

	"github.com/xhit/go-str2duration/v2"

	"github.com/unjam-dev/unjam/internal/sys/text"
)

// age is a flag's duration that may be given in days or weeks too.
type age time.Duration

func (a *age) Set(typed string) error {
	parsed, err := text.ParseAge(typed)
	*a = age(parsed)
	return err
}

func (a *age) String() string { return str2duration.String(time.Duration(*a)) }

func (*age) Type() string { return "duration" }
