package cluster

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"podchurn/internal/model"
)

const longestOutput = 64 << 10

// transcript keeps the start of a stream's output, and searches all of it for want.
type transcript struct {
	limit int
	want  string
	// found, where set, is called once want has come.
	found func()

	mu   sync.Mutex
	text strings.Builder
	// tail is the end of the output so far, since want can be split over several writes.
	tail    []byte
	hasWant bool
}

func (t *transcript) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.text.Len() < t.limit {
		t.text.Write(data)
	}
	if t.hasWant || t.want == "" {
		return len(data), nil
	}
	t.tail = append(t.tail, data...)
	t.hasWant = bytes.Contains(t.tail, []byte(t.want))
	t.tail = slices.Delete(t.tail, 0, max(len(t.tail)-len(t.want), 0))
	if t.hasWant && t.found != nil {
		t.found()
	}
	return len(data), nil
}

func (t *transcript) lacksWant() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.want != "" && !t.hasWant
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// answer checks an action's standard output as it comes, so that a large one takes no memory.
type answer struct {
	action model.Action
	// both has standard error too.
	both transcript
	exit int

	mu           sync.Mutex
	bytes, lines int
	// word is the start of the line that is open, up to its first space.
	word     []byte
	wordEnds bool
	// disorder describes the first line that does not begin with its number.
	disorder string
}

func newAnswer(action model.Action) *answer {
	return &answer{action: action, both: transcript{limit: longestOutput, want: action.Want}}
}

func (a *answer) Write(data []byte) (int, error) {
	const longestWord = 40
	a.mu.Lock()
	defer a.mu.Unlock()
	a.bytes += len(data)
	for i := 0; a.action.WantLines > 0 && i < len(data); i++ {
		switch b := data[i]; {
		case b == '\n':
			if a.lines++; a.disorder == "" && string(a.word) != strconv.Itoa(a.lines) {
				a.disorder = fmt.Sprintf("line %d begins with %q", a.lines, a.word)
			}
			a.word, a.wordEnds = a.word[:0], false
		case a.wordEnds:
		case b == ' ' || b == '\r' || len(a.word) == longestWord:
			a.wordEnds = true
		default:
			a.word = append(a.word, b)
		}
	}
	return a.both.Write(data)
}

// mismatch says what is wrong, or "".
func (a *answer) mismatch() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch want, text := &a.action, a.both.String(); {
	case a.exit != int(want.Exit):
		return fmt.Sprintf("expected exit code %d, saw %d and the output %.300q", want.Exit, a.exit, text)
	case a.both.lacksWant():
		return fmt.Sprintf("expected %q, saw %.300q", want.Want, text)
	case a.disorder != "":
		return fmt.Sprintf("expected %d numbered lines in order, saw %d, of which %s", want.WantLines, a.lines, a.disorder)
	case a.lines != want.WantLines:
		return fmt.Sprintf("expected %d numbered lines, saw %d", want.WantLines, a.lines)
	case want.WantBytes > 0 && a.bytes != want.WantBytes:
		return fmt.Sprintf("expected %d bytes, saw %d", want.WantBytes, a.bytes)
	}
	return ""
}
