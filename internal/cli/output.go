package cli

import (
	"io"
	"os"
	"strings"

	"podchurn/internal/redact"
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

// show prints a document, and adds it to the step summary. dir is empty where no file was written.
func (c *call) show(terminal *report.Terminal, d *report.Document, dir string) {
	isBrief := d.Brief != nil && !c.isOn(fullFlag)
	if isBrief {
		terminal.PrintBrief(d)
	} else {
		terminal.Print(d)
	}
	switch {
	case isBrief && dir != "":
		terminal.Status("results: " + dir + " (" + result.HTMLFile + " has the rest)")
	case isBrief:
		terminal.Status("--full prints the rest")
	case dir != "":
		terminal.Status("results: " + dir)
	}
	switch next := c.nextCommand(d.Result, dir); {
	case strings.Contains(next, redact.Mark):
		terminal.Command("next, with your value in place of "+redact.Mark+": ", next)
	case next != "":
		terminal.Command("next: ", next)
	}
	if dir != "" && !c.isOn(jsonFlag) {
		// The results are in the folder, so a failed write to standard output loses nothing.
		c.output.err = nil
	}
	if path := os.Getenv("GITHUB_STEP_SUMMARY"); path != "" {
		if err := report.AddStepSummary(path, d); err != nil {
			terminal.Note("cannot add to the step summary: " + err.Error())
		}
	}
}

// conclude shows a document, with value as its JSON, and returns its exit code.
func conclude[T any](c *call, terminal *report.Terminal, d *report.Document, dir string, interrupted bool, value *T) (int, error) {
	c.show(terminal, d, dir)
	if c.isOn(jsonFlag) {
		if err := result.Encode(c.Stdout, value); err != nil {
			c.output.err = err
		}
	}
	switch {
	case d.Verdict == result.Fail:
		return exitFail, nil
	case interrupted:
		return exitInterrupted, nil
	case d.Verdict == result.Pass && c.output.err == nil:
		return exitPass, nil
	default:
		return exitInconclusive, nil
	}
}
