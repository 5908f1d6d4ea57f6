// Package hint attaches advice to an error, so that a caller can show the error without it.
package hint

import (
	"errors"
	"strings"
)

// Error is an error with advice on what the user can do about it.
type Error struct {
	Err  error
	Hint string
}

// Add attaches a hint to err.
func Add(err error, hint string) error {
	return &Error{Err: err, Hint: hint}
}

// Error puts the hint on a line of its own.
func (e *Error) Error() string {
	return strings.TrimSuffix(e.Err.Error(), ".") + ".\n" + e.Hint
}

func (e *Error) Unwrap() error { return e.Err }

// Strip returns the message of err on one line, without the hints of any error that it wraps.
func Strip(err error) string {
	message := err.Error()
	for {
		hinted, ok := errors.AsType[*Error](err)
		if !ok {
			return strings.ReplaceAll(message, "\n", " ")
		}
		message = strings.Replace(message, hinted.Error(), hinted.Err.Error(), 1)
		err = hinted.Err
	}
}
