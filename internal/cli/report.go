package cli

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/verdict"
)

func reportCommand() *cli.Command {
	return &cli.Command{
		Name: "report", ArgsUsage: "DIR...", Usage: "Render stored results again, or merge the shards of a run.",
		Description: `# Show a run, even a killed one, and write its report.html and junit.xml again
podchurn report results/20260101-020000-k3x9q
# See what a run would come to with these findings accepted
podchurn report results/20260101-020000-k3x9q --known known.yaml
# Merge shards
podchurn report nightly/shard-0 nightly/shard-1 --out merged`,
		Flags: []cli.Flag{
			withUsage(outFlag, "", "write a whole result here (default: render a single run into its own folder)"),
			knownFlag, configFlag, jsonFlag, fullFlag, verboseFlag,
		},
		Action: action(1, unlimitedArgs, runReport),
	}
}

func runReport(c *call) (int, error) {
	dirs := result.Folders(c.Args().Slice())
	out := c.text(outFlag)
	terminal := c.terminal()
	issues := c.knownIssues()
	if c.err != nil {
		return 0, c.err
	}
	if _, err := os.Stat(filepath.Join(dirs[0], result.SizeFile)); err == nil && len(dirs) == 1 {
		return c.reportSize(dirs[0], out, terminal)
	}
	r, err := result.LoadAll(dirs, verdict.Decide)
	if err != nil {
		return 0, err
	}
	if c.isSet(knownFlag) {
		if r.Summary.Repro != nil || !r.Summary.HasSignatures() {
			return 0, errors.New("--known needs the result of a run, a check or a verify that has signatures; leave it out, or run again")
		}
		r.Summary.Settings.Known = issues
		verdict.Decide(&r.Summary)
	}
	for _, note := range r.Summary.Notes {
		terminal.Note(note)
	}
	d := report.OfRun(r)
	_, noKnownFile := os.Stat(filepath.Join(dirs[0], result.KnownFile))
	d.KeepsKnownFile = out == "" && noKnownFile == nil
	switch {
	case out == "" && r.Merged:
		terminal.Note("pass --out DIR to save the merged result")
	case out == "" && c.isSet(knownFlag):
		terminal.Note("pass --out DIR to save the result with this verdict")
	default:
		write := func(store *result.Store) error { return store.WriteWhole(r) }
		out, err = render(d, dirs[0], out, terminal, write, result.AnomaliesFile, result.WindowsFile, result.LatencyFile)
	}
	if err != nil {
		return 0, err
	}
	return conclude(c, terminal, d, out, false, &r.Summary)
}

func (c *call) reportSize(dir, out string, terminal *report.Terminal) (int, error) {
	answer, findings, err := loadSize(dir)
	if err != nil {
		return 0, err
	}
	d := report.OfSize(answer, findings)
	out, err = render(d, dir, out, terminal, writeSize(answer, findings), result.AnomaliesFile)
	if err != nil {
		return 0, err
	}
	return conclude(c, terminal, d, out, false, answer)
}

// render writes a whole result to out, or else renders it into its own dir. It returns where that
// was: a read-only result can still be shown.
func render(
	d *report.Document, dir, out string, terminal *report.Terminal, write func(*result.Store) error, logs ...string,
) (string, error) {
	if out != "" {
		return out, report.WriteNew(out, d, write, logs...)
	}
	if err := report.Render(&result.Store{Dir: dir}, d); err != nil {
		terminal.Note("cannot render into the result's own folder: " + err.Error() + "; pass --out DIR")
		return "", nil
	}
	return dir, nil
}
