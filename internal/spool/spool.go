// Package spool appends to files on a disk that may be full for a time.
package spool

import (
	"errors"
	"os"
)

// File appends each chunk whole or not at all, and in order. What the disk refuses waits in memory for the next write.
// It is not safe for concurrent use.
type File struct {
	path string
	// size is that of the chunks on the disk, and draftSize that of the drafts after them.
	size, draftSize int64
	backlog         [][]byte
	backlogBytes    int
}

// Continue returns the file at path, which exists and holds size bytes.
func Continue(path string, size int) *File { return &File{path: path, size: int64(size)} }

// Backlog counts the bytes that wait for the disk.
func (f *File) Backlog() int { return f.backlogBytes }

// Append takes chunk over, and writes all that waits. An error loses nothing.
func (f *File) Append(chunk []byte) error {
	if len(chunk) > 0 {
		f.backlog = append(f.backlog, chunk)
		f.backlogBytes += len(chunk)
	}
	return f.Flush()
}

// Flush writes all that waits, in the place of any drafts.
func (f *File) Flush() error {
	if f.draftSize > 0 {
		if err := os.Truncate(f.path, f.size); err != nil {
			return err
		}
		f.draftSize = 0
	}
	for len(f.backlog) > 0 {
		chunk := f.backlog[0]
		if err := f.writeAt(chunk, f.size); err != nil {
			return err
		}
		f.size += int64(len(chunk))
		f.backlogBytes -= len(chunk)
		f.backlog[0] = nil
		f.backlog = f.backlog[1:]
	}
	return nil
}

// Draft writes a chunk that stands only until the next Append or Flush. It is dropped if the disk refuses it.
func (f *File) Draft(chunk []byte) error {
	err := f.writeAt(chunk, f.size+f.draftSize)
	if err == nil {
		f.draftSize += int64(len(chunk))
	}
	return err
}

func (f *File) writeAt(chunk []byte, offset int64) error {
	file, err := os.OpenFile(f.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(chunk, offset)
	if err != nil {
		_ = file.Truncate(offset) // Should this fail too, the next write covers the torn part.
	}
	return errors.Join(err, file.Close())
}
