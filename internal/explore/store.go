package explore

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"

	"podchurn/internal/input"
)

const historyVersion = 1

// Store is the file of one class's history. One process has it at a time, or each would overwrite what the other has learned.
type Store struct {
	Path string
	lock *os.File
}

// Open reads the history of that name in a folder, or begins one.
func Open(dir, name string) (*Store, *History, error) {
	s := &Store{Path: filepath.Join(dir, name+".json")}
	err := os.MkdirAll(dir, 0o755)
	if err == nil {
		s.lock, err = os.OpenFile(filepath.Join(dir, "."+name+".lock"), os.O_RDWR|os.O_CREATE, 0o644)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("cannot keep the history: %w; pass another --history", err)
	}
	if errors.Is(syscall.Flock(int(s.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		s.Close()
		return nil, nil, fmt.Errorf("another podchurn explore is using %s; wait for it, or pass another --history", s.Path)
	}
	history, err := s.read()
	if err != nil {
		s.Close()
		return nil, nil, err
	}
	return s, history, nil
}

func (s *Store) read() (*History, error) {
	data, err := input.ReadText(s.Path, math.MaxInt64)
	if errors.Is(err, fs.ErrNotExist) {
		return NewHistory(), nil
	}
	history := &History{}
	if err == nil {
		err = json.Unmarshal(data, history)
	}
	if history.Version > historyVersion {
		return nil, fmt.Errorf("%s is of format %d, and this podchurn reads up to %d; upgrade podchurn, or pass another --history",
			s.Path, history.Version, historyVersion)
	}
	if err == nil && (history.Version < 1 || history.Pods < 0) {
		err = errors.New("podchurn did not write it")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the history %s: %w; restore it, or move it away to begin again", s.Path, err)
	}
	history.index()
	return history, nil
}

// Save replaces the file atomically.
func (s *Store) Save(history *History) error {
	data, err := json.Marshal(history)
	if err != nil {
		return err
	}
	return renameio.WriteFile(s.Path, append(data, '\n'), 0o644, renameio.WithTempDir(filepath.Dir(s.Path)))
}

// Close lets another process have the file.
func (s *Store) Close() { _ = s.lock.Close() }
