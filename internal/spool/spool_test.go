package spool

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// withRoomFor runs write while no file can grow beyond size. As on a full disk, a write then stops in its middle.
func withRoomFor(t *testing.T, size uint64, write func() error) error {
	t.Helper()
	var usual syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: usual.Max}); err != nil {
		t.Fatal(err)
	}
	writeErr := write()
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual); err != nil {
		t.Fatal(err)
	}
	return writeErr
}

func TestAFullDiskTearsAndLosesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	if err := os.WriteFile(path, []byte("one\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	f := Continue(path, 4)
	for _, step := range []struct {
		write       func([]byte) error
		chunk, want string
		room        uint64
		backlog     int
	}{
		{write: f.Draft, chunk: "a long draft\n", room: 99, want: "one\na long draft\n"},
		{write: f.Append, chunk: "two\n", room: 6, want: "one\n", backlog: 4},
		{write: f.Append, chunk: "three\n", room: 10, want: "one\ntwo\n", backlog: 6},
		{write: f.Append, chunk: "four\n", room: 99, want: "one\ntwo\nthree\nfour\n"},
	} {
		err := withRoomFor(t, step.room, func() error { return step.write([]byte(step.chunk)) })
		got, _ := os.ReadFile(path)
		if string(got) != step.want || f.Backlog() != step.backlog || (err != nil) != (step.backlog > 0) {
			t.Errorf("after %q: %q, a backlog of %d, and %v", step.chunk, got, f.Backlog(), err)
		}
	}
}
