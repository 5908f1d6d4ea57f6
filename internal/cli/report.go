package cli

import (
	"errors"
	"os"
	"path/filepath"

	"podchurn/internal/capacity"
	"podchurn/internal/report"
	"podchurn/internal/result"
)

func reportCommand() *command {
	return &command{
		name: "report", arguments: "DIR...", summary: "Render stored results again, or merge the shards of a run.",
		examples: [][2]string{
			{"podchurn report results/20260101-020000-k3x9q", "Show a run, even a killed one, and write its report.html and junit.xml again"},
			{"podchurn report nightly/shard-0 nightly/shard-1 --out merged", "Merge shards"},
		},
		options: []*option{outFlag.reworded("", "write a whole result here (default: render a single run into its own folder)"), configFlag, jsonFlag},
		run:     runReport,
	}
}

func runReport(c *call) (int, error) {
	if err := c.wantArguments(1, -1); err != nil {
		return 0, err
	}
	dirs, out, terminal := result.Folders(c.arguments), c.text(outFlag), c.terminal()
	if c.err != nil {
		return 0, c.err
	}
	if _, err := os.Stat(filepath.Join(dirs[0], result.SizeFile)); err == nil && len(dirs) == 1 {
		return c.reportSize(dirs[0], out, terminal)
	}
	r, err := result.LoadAll(dirs)
	if err != nil {
		return 0, err
	}
	switch {
	case out != "":
		store, err := result.Create(out, result.AnomaliesFile, result.WindowsFile, result.LatencyFile)
		if err == nil {
			err = report.WriteResult(store, r)
		}
		if err != nil {
			return 0, err
		}
	case r.Merged:
		terminal.Note("pass --out DIR to save the merged result")
	default:
		out = renderInPlace(dirs[0], terminal, func(store *result.Store) error { return report.Render(store, r) })
	}
	return conclude(c, terminal, outcome{document: report.OfRun(r), dir: out}, &r.Summary)
}

func (c *call) reportSize(dir, out string, terminal *report.Terminal) (int, error) {
	var answer capacity.Answer
	if err := result.ReadVersioned(filepath.Join(dir, result.SizeFile), &answer); err != nil {
		return 0, err
	}
	findings, err := result.LoadFindings(dir)
	if err != nil {
		return 0, err
	}
	if out == "" {
		out = renderInPlace(dir, terminal, func(store *result.Store) error { return report.RenderSize(store, &answer, findings) })
	} else {
		store, err := result.Create(out, result.AnomaliesFile)
		if err == nil {
			err = errors.Join(store.AddFindings(findings), report.WriteSize(store, &answer, findings))
		}
		if err != nil {
			return 0, err
		}
	}
	return conclude(c, terminal, outcome{document: report.OfSize(&answer, findings), dir: out}, &answer)
}

// renderInPlace returns dir, or "" where that cannot be written: a read-only result can still be shown.
func renderInPlace(dir string, terminal *report.Terminal, render func(*result.Store) error) string {
	if err := render(&result.Store{Dir: dir}); err != nil {
		terminal.Note("cannot render into the result's own folder: " + err.Error() + "; pass --out DIR")
		return ""
	}
	return dir
}
