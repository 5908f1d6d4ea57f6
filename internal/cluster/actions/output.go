package actions

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	utilexec "k8s.io/client-go/util/exec"

	"podchurn/internal/cluster/kube"
	"podchurn/internal/model"
)

const maxKeptOutput = 64 << 10

// searcher keeps the start of a stream, and searches all of it for want.
type searcher struct {
	head kube.Buffer
	want string
	// onFound, if set, is called when want has arrived.
	onFound func()

	mu sync.Mutex
	// tail is the end of the output so far, since want can be split over several writes.
	tail    []byte
	isFound bool
}

func (s *searcher) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, err := s.head.Write(data)
	if s.isFound || s.want == "" {
		return n, err
	}
	s.tail = append(s.tail, data...)
	s.isFound = bytes.Contains(s.tail, []byte(s.want))
	s.tail = slices.Delete(s.tail, 0, max(len(s.tail)-len(s.want), 0))
	if s.isFound && s.onFound != nil {
		s.onFound()
	}
	return n, err
}

func (s *searcher) isMissing() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.want != "" && !s.isFound
}

// lineChecker counts lines, and checks that each begins with its line number.
type lineChecker struct {
	count int
	// isRotated lets the numbers begin anywhere. skipped is then how many lines came before the first.
	isRotated bool
	skipped   int
	// firstWord is the current line up to its first space.
	firstWord      []byte
	isWordComplete bool
	// outOfOrder describes the first line that does not begin with its number.
	outOfOrder string
}

func (l *lineChecker) add(b byte) {
	const maxWordLength = 40
	switch {
	case b == '\n':
		l.count++
		if number, err := strconv.Atoi(string(l.firstWord)); l.isRotated && l.count == 2 && err == nil {
			l.skipped = number - l.count
		}
		// Under any runtime, a rotation can cut a line in two (kubernetes#107943).
		mayBeCut := l.isRotated && l.count == 1
		if l.outOfOrder == "" && !mayBeCut && string(l.firstWord) != strconv.Itoa(l.skipped+l.count) {
			l.outOfOrder = fmt.Sprintf("line %d begins with %q", l.skipped+l.count, l.firstWord)
		}
		l.firstWord = l.firstWord[:0]
		l.isWordComplete = false
	case l.isWordComplete:
	case b == ' ' || b == '\r' || len(l.firstWord) == maxWordLength:
		l.isWordComplete = true
	default:
		l.firstWord = append(l.firstWord, b)
	}
}

// output checks an action's stdout as it arrives, so that a large one takes no memory.
type output struct {
	action model.Action
	// combined gets stdout and stderr.
	combined searcher

	mu       sync.Mutex
	exitCode int
	// isRefused says that the runtime could not start the command.
	isRefused bool
	bytes     int
	lines     lineChecker
}

func newOutput(action model.Action) *output {
	return &output{
		action:   action,
		combined: searcher{head: kube.Buffer{Limit: maxKeptOutput}, want: action.Want},
		lines:    lineChecker{isRotated: action.Rotated},
	}
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.bytes += len(data)
	if o.action.WantLines > 0 {
		for _, b := range data {
			o.lines.add(b)
		}
	}
	return o.combined.Write(data)
}

// endExec returns the exec's error, unless that is an answer of the runtime which the action judges.
func (o *output) endExec(err error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if exit, ok := errors.AsType[utilexec.ExitError](err); ok {
		o.exitCode = exit.ExitStatus()
		return nil
	}
	if err == nil || !o.action.FailsToStart {
		return err
	}
	// The streaming server puts these words before the runtime's own. A broken connection's error can name the command too.
	_, ofRuntime, _ := strings.Cut(err.Error(), "error executing command in container")
	command := regexp.MustCompile(`(^|\W)` + regexp.QuoteMeta(o.action.Exec[0]) + `($|\W)`)
	if !command.MatchString(ofRuntime) {
		return err
	}
	o.isRefused = true
	return nil
}

// mismatch says how the output differs from what the action expects, or returns "".
func (o *output) mismatch() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	action := &o.action
	text := o.combined.head.String()
	switch {
	case action.FailsToStart && (o.isRefused || o.exitCode != 0):
		return ""
	case action.FailsToStart:
		return "expected its start to fail, saw no such error"
	case o.exitCode != int(action.Exit):
		return fmt.Sprintf("expected exit code %d, saw %d and the output %.300q", action.Exit, o.exitCode, text)
	case o.combined.isMissing():
		return fmt.Sprintf("expected %q, saw %.300q", action.Want, text)
	case o.lines.outOfOrder != "":
		return fmt.Sprintf("expected %d numbered lines in order, saw %d, of which %s", action.WantLines, o.lines.count, o.lines.outOfOrder)
	case action.Rotated && o.lines.count > 1 && o.lines.skipped == 0:
		return "expected a log that has been rotated, saw one that begins with line 1"
	case o.lines.count < action.WantLines, o.lines.count > action.WantLines && !action.Rotated:
		return fmt.Sprintf("expected %d numbered lines, saw %d", action.WantLines, o.lines.count)
	case action.WantBytes > 0 && o.bytes != action.WantBytes:
		return fmt.Sprintf("expected %d bytes, saw %d", action.WantBytes, o.bytes)
	}
	return ""
}
