// Package undo releases resources that outlive the function that took them.
package undo

import (
	"errors"
	"slices"
)

// Stack holds release functions.
type Stack []func() error

// Push adds one.
func (s *Stack) Push(release func() error) { *s = append(*s, release) }

// Unwind calls every function, last first, even if some fail.
func (s *Stack) Unwind() error { return s.UnwindTo(0) }

// UnwindTo calls those that were pushed since the stack had the given length.
func (s *Stack) UnwindTo(length int) (err error) {
	for _, release := range slices.Backward((*s)[length:]) {
		err = errors.Join(err, release())
	}
	*s = (*s)[:length]
	return err
}
