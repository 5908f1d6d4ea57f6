package cli

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"podchurn/internal/model"
	"podchurn/internal/report"
	"podchurn/internal/result"
	"podchurn/internal/trend"
)

// A history shows smaller changes than two runs can.
var (
	trendChangeFlag  = withUsage(minChangeFlag, "10%", "the smallest step change or creep that counts in a trend")
	trendLatencyFlag = withUsage(minLatencyChangeFlag, "50ms", "in a trend, a latency must also change by this much")

	sinceFlag = &cli.StringFlag{
		Name:     "since",
		Category: trendGroup,
		Usage:    "`DATE|DURATION` leave earlier runs out of a trend, as in 2026-03-01 or 720h; this is how a change is accepted",
	}
	trendFlag = &cli.StringFlag{
		Name:     "trend",
		Category: trendGroup,
		Usage:    "`DIR` afterwards judge the runs in this folder as podchurn trend does, into DIR/trend; a regression makes a pass exit 1",
	}
)

// trendFlags are those that say how a history is judged.
var trendFlags = []cli.Flag{sinceFlag, trendChangeFlag, trendLatencyFlag}

func trendCommand() *cli.Command {
	return &cli.Command{
		Name: "trend", ArgsUsage: "DIR...", Usage: "Find step changes and slow creep over many runs.",
		Description: `# Exit 1 if a regression still stands in the latest run, and 3 with too few runs
podchurn trend results --out results/trend
# Judge the last 30 days alone
podchurn trend results --since 720h`,
		Flags: slices.Concat(trendFlags, []cli.Flag{
			withUsage(outFlag, "", "write trend.json, report.html and summary.md here, in the place of an earlier trend (default none)"),
			configFlag, jsonFlag, verboseFlag,
		}),
		Action: action(1, unlimitedArgs, runTrend),
	}
}

// trendOptions are read before a run, so that a bad one does not wait for its end.
type trendOptions struct {
	since time.Time
	sizes result.MinChange
}

func (c *call) trendOptions() trendOptions {
	since := parsed(c, sinceFlag, "a date such as 2026-03-01, or a duration such as 720h", func(text string) (time.Time, bool) {
		ago, durationErr := time.ParseDuration(text)
		if date, err := time.Parse(time.DateOnly, text); err == nil {
			return date, true
		}
		return time.Now().Add(-ago), durationErr == nil && ago > 0
	})
	return trendOptions{since, result.MinChange{Relative: c.share(trendChangeFlag), Latency: model.Duration(c.duration(trendLatencyFlag, 0))}}
}

func runTrend(c *call) (int, error) {
	options := c.trendOptions()
	out := c.text(outFlag)
	terminal := c.terminal()
	if c.err != nil {
		return 0, c.err
	}
	t, d, err := judgeHistory(c.Args().Slice(), options, out)
	if err != nil {
		return 0, err
	}
	if out == "" {
		terminal.Note("pass --out DIR for the page with the charts")
	}
	return conclude(c, terminal, d, out, false, t)
}

func judgeHistory(dirs []string, options trendOptions, out string) (*result.Trend, *report.Document, error) {
	history, err := trend.Load(dirs)
	if err != nil {
		return nil, nil, err
	}
	t := trend.Analyse(history, options.since, options.sizes)
	d := report.OfTrend(t)
	t.Reasons = d.Reasons
	write := func(store *result.Store) error { return result.WriteJSON(store, result.TrendFile, t) }
	_, statErr := os.Stat(filepath.Join(out, result.TrendFile))
	hasTrend := statErr == nil
	switch {
	case out == "":
	case hasTrend && result.CheckFree(out, result.SummaryFile, result.SizeFile, result.CompareFile) == nil:
		// A trend holds nothing that its runs do not, so it is the one result that may be replaced.
		store := &result.Store{Dir: out}
		err = errors.Join(write(store), report.Render(store, d))
	default:
		err = report.WriteNew(out, d, write)
	}
	return t, d, err
}

// withTrend follows a run with the trend of a folder, if --trend names one. The run's own verdict comes first.
func (c *call) withTrend(run func() (int, error)) (int, error) {
	dir := c.text(trendFlag)
	options := c.trendOptions()
	if dir != "" && c.isSet(shardFlag) {
		c.fail(trendFlag, "a shard does not know when the others have ended; run podchurn trend after them all")
	}
	code, err := run()
	if dir == "" || err != nil || code == exitInterrupted || c.isOn(dryRunFlag) {
		return code, err
	}
	terminal := c.terminal()
	out := filepath.Join(dir, "trend")
	t, d, err := judgeHistory([]string{dir}, options, out)
	if err != nil {
		terminal.Note("--trend: " + err.Error())
		return cmp.Or(code, exitInconclusive), nil
	}
	c.show(terminal, d, out)
	if t.Verdict == result.Fail {
		return cmp.Or(code, exitFail), nil
	}
	if t.LatestIsLost {
		return cmp.Or(code, exitInconclusive), nil
	}
	return code, nil
}
