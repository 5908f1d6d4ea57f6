package watch

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"podchurn/internal/input"
)

// MaxRecordSize limits one record of a stream. A List is one record.
const MaxRecordSize = 64 << 20

var errTooLarge = fmt.Errorf(
	"the record is over the limit of %d MiB; save a watch with kubectl get pods -w, not one huge List", MaxRecordSize>>20)

// chunk is the text of one record.
type chunk struct {
	data []byte
	// line is where it starts.
	line int
	// last says that the input ended inside or straight after it, so it may be cut off.
	last bool
	// closed says that JSON's brackets are all closed, so it is not.
	closed bool
}

// splitter cuts a stream into records without parsing them, so that it holds one at a time.
type splitter struct {
	in     *bufio.Reader
	line   int
	record []byte
	// cut says that the input broke off, as a gzip file does when its writer is killed.
	cut bool
}

// skipBlank returns the first byte of the next record without taking it.
func (s *splitter) skipBlank() (byte, error) {
	for {
		head, err := s.in.Peek(1)
		if err != nil {
			return 0, s.ended(err)
		}
		switch head[0] {
		case '\n':
			s.line++
		case ' ', '\t', '\r':
		case byteOrderMark[0]:
			// Appending one file to another leaves the second one's mark between records.
			if mark, _ := s.in.Peek(len(byteOrderMark)); string(mark) != byteOrderMark {
				return head[0], nil
			}
			_, _ = s.in.Discard(len(byteOrderMark) - 1)
		default:
			return head[0], nil
		}
		_, _ = s.in.Discard(1)
	}
}

const byteOrderMark = "\xef\xbb\xbf"

func (s *splitter) ended(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || s.cut {
		s.cut = true
		return io.EOF
	}
	return err
}

// nextJSON returns the next top-level object or array.
func (s *splitter) nextJSON() (chunk, error) {
	first, err := s.skipBlank()
	if err != nil {
		return chunk{line: s.line}, err
	}
	next := chunk{line: s.line}
	if first != '{' && first != '[' {
		text, _ := s.in.Peek(min(s.in.Buffered(), 60))
		text, _, _ = bytes.Cut(text, []byte("\n"))
		return next, fmt.Errorf("expected a JSON record, found %q; remove the line, and keep kubectl's standard error out of the file", text)
	}
	s.record = s.record[:0]
	var scan jsonScan
	for !scan.done {
		if _, err := s.in.Peek(1); err != nil {
			if err = s.ended(err); !errors.Is(err, io.EOF) {
				return next, err
			}
			next.last = true
			break
		}
		window, _ := s.in.Peek(s.in.Buffered())
		taken := window[:scan.take(window)]
		s.record = append(s.record, taken...)
		s.line += bytes.Count(taken, []byte("\n"))
		_, _ = s.in.Discard(len(taken))
		if len(s.record) > MaxRecordSize {
			return next, errTooLarge
		}
		if scan.overLimit != nil {
			return next, scan.overLimit
		}
	}
	next.data = s.record
	next.closed = scan.depth == 0
	return next, nil
}

// jsonScan finds where a JSON value ends.
type jsonScan struct {
	depth, items            int
	inString, escaped, done bool
	overLimit               error
}

func (j *jsonScan) take(text []byte) int {
	for i, c := range text {
		switch {
		case c == '\n' && j.inString:
			// No JSON string holds a line break: the record is broken, and ends here.
			j.done = true
		case j.escaped:
			j.escaped = false
		case j.inString:
			j.escaped = c == '\\'
			j.inString = c != '"'
		case c == '"':
			j.inString = true
		case c == '{' || c == '[':
			j.depth++
			j.countItem()
		case c == ',':
			j.countItem()
		case c == '}' || c == ']':
			j.depth--
			j.done = j.depth == 0
		}
		if j.done {
			return i + 1
		}
	}
	return len(text)
}

func (j *jsonScan) countItem() {
	j.items++
	if j.depth > input.MaxDepth {
		j.overLimit = input.ErrTooDeep
	} else if j.items > input.MaxItems {
		j.overLimit = input.ErrTooManyItems
	}
}

// nextYAML returns the next document.
func (s *splitter) nextYAML() (chunk, error) {
	next := chunk{line: s.line}
	s.record = s.record[:0]
	for lineStart := 0; ; {
		part, err := s.in.ReadSlice('\n')
		s.record = append(s.record, part...)
		if len(s.record) > MaxRecordSize {
			return next, errTooLarge
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if err != nil {
			if err = s.ended(err); !errors.Is(err, io.EOF) || len(s.record) == 0 {
				return next, err
			}
			next.data = s.record
			next.last = true
			return next, nil
		}
		s.line++
		line := bytes.TrimPrefix(s.record[lineStart:], []byte(byteOrderMark))
		if rest, ok := bytes.CutPrefix(line, []byte("---")); ok && (rest[0] == ' ' || rest[0] == '\r' || rest[0] == '\n') {
			next.data = s.record[:lineStart]
			return next, nil
		}
		lineStart = len(s.record)
	}
}
