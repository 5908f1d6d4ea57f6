package wear

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

func wrong(format string, args ...any) error { return wrongAnswer{fmt.Errorf(format, args...)} }

// exec asks for a sum that no other exec has, so that an answer on the wrong stream shows.
func (w *Wearer) exec(ctx context.Context, p *pod) error {
	const addend = 1_000_000
	serial := w.execs.Add(1)
	output, code, err := w.api.Exec(ctx, p.name, scenario.MainContainer, []string{"expr", fmt.Sprint(serial), "+", fmt.Sprint(addend)})
	if want := fmt.Sprintln(serial + addend); err == nil && (output != want || code != 0) {
		return wrong("expected %q and exit code 0, saw %.300q and exit code %d", want, output, code)
	}
	return err
}

// restarted is what the statuses have shown of the container that is restarted.
type restarted struct {
	isRunning   bool
	containerID string
	// exited, if set, is closed when that instance is no longer shown as running.
	exited chan struct{}
}

func (r *restarted) follow(status *corev1.ContainerStatus) {
	r.isRunning = status.State.Running != nil
	if r.exited != nil && (!r.isRunning || status.ContainerID != r.containerID) {
		close(r.exited)
		r.exited = nil
	}
	r.containerID = status.ContainerID
}

// restart makes the container exit, and waits until a status shows that. The rules check its exit code, and that it starts again.
func (w *Wearer) restart(ctx context.Context, p *pod) error {
	exited := make(chan struct{})
	w.mu.Lock()
	p.exited = exited
	w.mu.Unlock()
	output, code, err := w.api.Exec(ctx, p.name, scenario.MainContainer, scenario.RestartCommand)
	if err != nil {
		return err
	}
	if code != 0 {
		return wrong("expected exit code 0 of the exec that asks for it, saw %d and the output %.300q", code, output)
	}
	select {
	case <-exited:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("the container is still shown as running, %s after it was told to exit", model.Duration(actionTimeout))
	}
}

const (
	tailLines = 100
	// The logger writes every second, so its log is stuck after staleAfter with no new line.
	staleAfter = time.Minute
)

// logPosition is the newest line that has been read, and when it first was.
type logPosition struct {
	line int
	at   time.Time
}

// readLog checks the end of the log. Only its newest file can be read, so right after a rotation it is short or empty.
func (w *Wearer) readLog(ctx context.Context, p *pod) error {
	text, err := w.api.TailLog(ctx, p.name, scenario.LoggerContainer, tailLines)
	if err != nil {
		return err
	}
	last, err := lastLineOf(text)
	earlier := p.log
	if last != earlier.line && last > 0 || earlier.at.IsZero() {
		p.log = logPosition{line: last, at: time.Now()}
	}
	switch {
	case err != nil:
		return err
	case last > 0 && last < earlier.line:
		return wrong("the log ends at line %d, and had reached line %d before", last, earlier.line)
	case time.Since(p.log.at) > staleAfter:
		return fmt.Errorf("the log has had no new line for over %s", model.Duration(staleAfter))
	}
	return nil
}

// lastLineOf returns the number of the last line, or 0 if there is none. Text with no line break after it is
// a line that is still being written, or the kubelet's error for a file that it is rotating.
func lastLineOf(text string) (last int, err error) {
	// Under any runtime, a rotation can cut a line in two (kubernetes#107943).
	if first, rest, _ := strings.Cut(text, "\n"); len(first)+1 < scenario.LogLineLength {
		text = rest
	}
	for line := range strings.Lines(text[:strings.LastIndex(text, "\n")+1]) {
		number, err := strconv.Atoi(strings.TrimRight(line, " \n"))
		switch {
		case err != nil || len(line) != scenario.LogLineLength:
			return 0, wrong("expected a numbered line of %d bytes, saw %d bytes that begin %.20q", scenario.LogLineLength, len(line), line)
		case last > 0 && number != last+1:
			return 0, wrong("the log's line %d is followed by line %d", last, number)
		}
		last = number
	}
	return last, nil
}
