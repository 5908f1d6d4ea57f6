package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"podchurn/internal/model"
	"podchurn/internal/run"
	"podchurn/internal/scenario"
)

var (
	wearFlag = &cli.StringSliceFlag{
		Name:     "wear",
		Category: shapeGroup,
		Usage:    "`ACTION=RATE` do this to the --background pods throughout, in all, as in exec=5/s,restart=1/10s,logs=1/s",
	}
	backgroundLoadFlag = &cli.StringFlag{
		Name:     "background-load",
		Category: shapeGroup,
		Usage:    "`cpu|memory|io` keep the --background pods busy, within --limits (default cpu=200m,memory=512Mi), and check their data",
	}
)

const maxWearRate = 1000

// readWear reads what the background pods do, and takes the shard's share of it.
func (c *call) readWear(config *run.Config, shard *model.Shard) {
	rates := map[model.WearAction]float64{}
	c.pairs(wearFlag, func(name, text string) error {
		action := model.WearAction(name)
		rate, ok := parseWearRate(text)
		switch {
		case !slices.Contains(model.WearActions, action):
			return fmt.Errorf("no action is called %q; choose from %v", name, model.WearActions)
		case rates[action] > 0:
			return fmt.Errorf("%s is given twice; give it one rate", name)
		case !ok:
			return fmt.Errorf("%q is not a rate such as 5/s or 1/10s, from 1/24h to %d/s", text, maxWearRate)
		case shard != nil:
			rate /= float64(shard.Of)
		}
		rates[action] = rate
		return nil
	})
	if len(rates) > 0 {
		config.Plan.Wear = rates
	}
	config.Load.BackgroundLoad = c.backgroundLoad()
	if config.Load.Shape.Background > 0 {
		return
	}
	if len(rates) > 0 {
		c.fail(wearFlag, "it works on the long-lived pods; add --background N")
	}
	if config.Load.BackgroundLoad != "" {
		c.fail(backgroundLoadFlag, "it runs in the long-lived pods; add --background N")
	}
}

func (c *call) backgroundLoad() model.BackgroundLoad {
	return parsed(c, backgroundLoadFlag, "cpu, memory or io", func(text string) (model.BackgroundLoad, bool) {
		load := model.BackgroundLoad(strings.ToLower(text))
		return load, slices.Contains(model.BackgroundLoads, load)
	})
}

// parseWearRate reads COUNT/PERIOD, in which the period may be a bare unit. A plain number is per second, as in --qps.
func parseWearRate(text string) (perSecond float64, ok bool) {
	countText, periodText, hasPeriod := strings.Cut(strings.ReplaceAll(text, " ", ""), "/")
	if !hasPeriod {
		periodText = "s"
	}
	period, err := time.ParseDuration(periodText)
	if err != nil {
		period, _ = time.ParseDuration("1" + periodText) // Zero makes the rate infinite.
	}
	count, err := strconv.ParseFloat(countText, 64)
	perSecond = count / period.Seconds()
	return perSecond, err == nil && period > 0 && perSecond >= 1/(24*time.Hour).Seconds() && perSecond <= maxWearRate
}

// withBackground adds the background pods' scenario to the mix, with no weight, so that it gets the same preflight.
func (c *call) withBackground(config *run.Config, mix []scenario.Weighted) []scenario.Weighted {
	if slices.ContainsFunc(mix, func(w scenario.Weighted) bool { return w.Name == model.BackgroundScenario }) {
		c.fail(backgroundFlag, "its pods are called %s, and so is one of your own; rename that", model.BackgroundScenario)
	}
	options := scenario.BackgroundOptions{Wear: config.Plan.Wear, Load: config.Load.BackgroundLoad, Limits: config.Plan.Pods.Limits}
	return append(mix, scenario.Weighted{Scenario: scenario.Background(mix[0].Scenario, options)})
}
