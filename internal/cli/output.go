package cli

import (
	"io"
	"os"

	"podchurn/internal/report"
	"podchurn/internal/result"
)

// terminal leaves standard output to the JSON or the pods, where those are asked for.
func (c *call) terminal() *report.Terminal {
	out := c.Stdout
	if c.isOn(jsonFlag) || c.isOn(dryRunFlag) {
		out = c.Stderr
	}
	if c.isOn(verboseFlag) {
		// Redrawing in place would erase the log's lines, so the file is not shown to be a terminal.
		out = io.MultiWriter(out)
	}
	return report.NewTerminal(out)
}

// outcome is how a command that judges ended.
type outcome struct {
	document    *report.Document
	interrupted bool
	// dir is empty where no file was written.
	dir string
}

// conclude shows an outcome, with value as its JSON, and returns its exit code.
func conclude[T any](c *call, terminal *report.Terminal, o outcome, value *T) (int, error) {
	terminal.Print(o.document)
	if o.dir != "" {
		terminal.Status("results: " + o.dir)
	}
	if path := os.Getenv("GITHUB_STEP_SUMMARY"); path != "" {
		if err := report.AddStepSummary(path, o.document); err != nil {
			terminal.Note("cannot add to the step Usage: " + err.Error())
		}
	}
	if c.isOn(jsonFlag) {
		data, err := result.Marshal(value)
		if err == nil {
			_, err = c.Stdout.Write(data)
		}
		if err != nil {
			terminal.Note("cannot print the JSON: " + err.Error())
		}
	}
	switch {
	case o.document.Verdict == result.Fail:
		return exitFail, nil
	case o.interrupted:
		return exitInterrupted, nil
	case o.document.Verdict == result.Pass:
		return exitPass, nil
	default:
		return exitInconclusive, nil
	}
}
