// Package input reads the files that people write and save, in whatever encoding their tools
// chose, and says exactly where one is wrong.
package input

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileSize limits scenario files, pod templates and config files.
const MaxFileSize = 4 << 20

// Text returns r as UTF-8 with no byte order mark. It undoes gzip and UTF-16.
func Text(r io.Reader) (*bufio.Reader, error) {
	const bufferSize = 64 << 10
	in := bufio.NewReaderSize(r, bufferSize)
	// A short or failed peek is no error here: the next read reports it.
	head, _ := in.Peek(3)
	if bytes.HasPrefix(head, []byte{0x1f, 0x8b}) {
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return nil, fmt.Errorf("damaged gzip header: %w", err)
		}
		in = bufio.NewReaderSize(unzipped, bufferSize)
		head, _ = in.Peek(3)
	}
	var order unicode.Endianness
	switch {
	case bytes.HasPrefix(head, []byte{0xef, 0xbb, 0xbf}):
		_, err := in.Discard(3)
		return in, err
	case len(head) < 2:
		return in, nil
	case head[0] == 0xff && head[1] == 0xfe, head[0] != 0 && head[1] == 0:
		order = unicode.LittleEndian
	case head[0] == 0xfe && head[1] == 0xff, head[0] == 0 && head[1] != 0:
		order = unicode.BigEndian
	default:
		return in, nil
	}
	return bufio.NewReaderSize(transform.NewReader(in, unicode.UTF16(order, unicode.UseBOM).NewDecoder()), bufferSize), nil
}

// ReadFile returns the documents of a YAML or JSON file.
func ReadFile(path string) ([]Value, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := Text(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	data, err := io.ReadAll(io.LimitReader(text, MaxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("%s is over the limit of %d MiB; split it, or check that it is the right file", path, MaxFileSize>>20)
	}
	return Parse(path, data)
}
