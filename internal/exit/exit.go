// Package exit ties errors to the programs' exit codes.
package exit

import (
	"errors"
	"fmt"
)

// Code is a process exit status.
type Code int

// The codes that scripts may rely on.
const (
	Done    Code = 0
	Failed  Code = 1  // refused or failed
	Usage   Code = 2  // bad usage, bad config, or a place that could not be read
	Unknown Code = 3  // the outcome could not be learned
	Busy    Code = 75 // try again later
)

type codedError struct {
	code Code
	err  error
}

func (e codedError) Error() string { return e.err.Error() }
func (e codedError) Unwrap() error { return e.err }

// ErrReported stands for a failure that the command has already described.
var ErrReported = errors.New("already reported")

// With gives err an exit code.
func With(code Code, err error) error { return codedError{code, err} }

// Errorf is fmt.Errorf with an exit code.
func Errorf(code Code, format string, args ...any) error {
	return With(code, fmt.Errorf(format, args...))
}

// Quietly ends a command with code and no further message.
func Quietly(code Code) error {
	if code == Done {
		return nil
	}
	return With(code, ErrReported)
}

// CodeOf returns the code that err carries, or Failed if it has none.
func CodeOf(err error) Code {
	if err == nil {
		return Done
	}
	if coded, ok := errors.AsType[codedError](err); ok {
		return coded.code
	}
	return Failed
}
