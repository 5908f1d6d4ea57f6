package cli

import (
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
		out = dirs[0]
		if err := report.WriteFiles(&result.Store{Dir: out}, r); err != nil {
			out = ""
			terminal.Note("cannot render into the result's own folder: " + err.Error() + "; pass --out DIR")
		}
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
	document, store := report.OfSize(&answer, findings), &result.Store{Dir: dir}
	if out != "" {
		if store, err = result.Create(out); err != nil {
			return 0, err
		}
	}
	if err := report.WriteDocument(store, document); err != nil {
		return 0, err
	}
	return conclude(c, terminal, outcome{document: document, dir: store.Dir}, &answer)
}
