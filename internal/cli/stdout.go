package cli

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/term"
)

// checkedOutput remembers a failed write to standard output, so that no command ends as if it had printed its output.
// One goroutine writes at a time.
type checkedOutput struct {
	out io.Writer
	err error
}

func (o *checkedOutput) Write(data []byte) (int, error) {
	n, err := o.out.Write(data)
	if err != nil {
		o.err = err
	}
	return n, err
}

// writer leaves a terminal as it is: it cannot fill up, and the live view must recognise it.
func (o *checkedOutput) writer() io.Writer {
	if file, ok := o.out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return file
	}
	return o
}

// exitCode reports a failed write, and returns the command's final exit code. Only a pass is changed.
func (o *checkedOutput) exitCode(code int, stderr io.Writer) int {
	if o.err == nil {
		return code
	}
	fmt.Fprintf(stderr, "podchurn: the output is incomplete: %v; free some space, or send it elsewhere\n", o.err)
	if code == exitPass {
		return exitCannotStart
	}
	return code
}
