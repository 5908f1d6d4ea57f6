package model

import "cmp"

// KnownExits is what --expect-exit and --expect-exit-on-term say, by container name.
type KnownExits map[string]KnownExit

// KnownExit is what they say of one container. Either may be nil.
type KnownExit struct {
	Own    *Exit
	OnTerm *int32
}

// Over returns the expectation with what the flags say in place of its own.
func (k KnownExit) Over(expect ContainerExpect) ContainerExpect {
	expect.Exit = cmp.Or(k.Own, expect.Exit)
	expect.ExitOnTerm = cmp.Or(k.OnTerm, expect.ExitOnTerm)
	return expect
}

// Flag is a flag that named the container.
func (k KnownExit) Flag() string {
	if k.Own != nil {
		return "--expect-exit"
	}
	return "--expect-exit-on-term"
}
