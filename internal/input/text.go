// Package input reads the files that people write and save, in whatever encoding their tools
// chose, and says exactly where one is wrong.
package input

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileSize limits scenario files and config files.
const MaxFileSize = 4 << 20

// Text returns r as UTF-8 with no byte order mark. It undoes gzip and UTF-16.
func Text(r io.Reader) (*bufio.Reader, error) {
	const bufferSize = 64 << 10
	in := bufio.NewReaderSize(r, bufferSize)
	// A short or failed peek is no error here: the next read reports it.
	head, _ := in.Peek(2)
	if bytes.HasPrefix(head, []byte{0x1f, 0x8b}) {
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return nil, fmt.Errorf("damaged gzip header: %w", err)
		}
		in = bufio.NewReaderSize(unzipped, bufferSize)
		head, _ = in.Peek(2)
	}
	// Format 1 files may be UTF-16 with no byte order mark, where ASCII shows as a zero byte.
	var unmarked transform.Transformer = transform.Nop
	if len(head) == 2 && (head[0] == 0) != (head[1] == 0) {
		unmarked = unicode.UTF16(unicode.Endianness(head[1] == 0), unicode.IgnoreBOM).NewDecoder()
	}
	return bufio.NewReaderSize(transform.NewReader(in, unicode.BOMOverride(unmarked)), bufferSize), nil
}

// ReadText returns up to limit bytes of a file's text.
func ReadText(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readText(path, file, limit)
}

func readText(name string, r io.Reader, limit int64) (data []byte, err error) {
	text, err := Text(r)
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(text, limit))
	}
	if errors.Is(err, syscall.EISDIR) {
		return nil, fmt.Errorf("%s is a folder; name a file in it", name)
	} else if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w; save or fetch it again", name, err)
	}
	return data, nil
}

// ReadFile returns the documents of a YAML or JSON file of up to limit bytes.
func ReadFile(path string, limit int64) ([]Value, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read(path, file, limit)
}

// Read returns the documents of YAML or JSON of up to limit bytes, which errors call name.
func Read(name string, r io.Reader, limit int64) ([]Value, error) {
	data, err := readText(name, r, limit+1)
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is over the limit of %d MiB; split it, or check that it is the right file", name, limit>>20)
	}
	return Parse(name, data)
}
