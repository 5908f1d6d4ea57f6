package cli

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"podchurn/internal/model"
	"podchurn/internal/run"
	"podchurn/internal/scenario"
)

var (
	burstFlag = &cli.StringFlag{
		Name:     "burst",
		Category: shapeGroup,
		Usage:    "`N` create waves of this many pods at once, alone or on top of --qps",
	}
	burstEveryFlag = &cli.StringFlag{
		Name:     "burst-every",
		Category: shapeGroup,
		Usage:    "`DURATION` the time from one wave to the next (default one wave)",
	}
	rampToFlag   = &cli.StringFlag{Name: "ramp-to", Category: shapeGroup, Usage: "`RATE` go from --qps to this rate over the run"}
	arrivalsFlag = &cli.StringFlag{
		Name:     "arrivals",
		Category: shapeGroup,
		Value:    "even",
		Usage:    "`even|poisson` whether the pods of --qps arrive at a fixed interval, or at random",
	}
	backgroundFlag = &cli.StringFlag{
		Name:     "background",
		Category: shapeGroup,
		Usage:    "`N` first start this many long-lived pods, and watch them throughout",
	}
)

const maxPodsAtOnce = 1_000_000

// readShape reads when the pods come and for how long, and takes the shard's share of that.
func (c *call) readShape(load *run.LoadFlags, shard *model.Shard) {
	shape := model.Shape{
		RampTo: c.rate(rampToFlag), Background: int(c.integer(backgroundFlag, 0, maxPodsAtOnce)),
		Burst: int(c.integer(burstFlag, 1, maxPodsAtOnce)), BurstEvery: model.Duration(c.duration(burstEveryFlag, time.Second)),
	}
	isAuto := c.isAutoRate()
	if isAuto {
		load.AutoRate = &model.AutoRate{}
		c.checkAutoRate()
	} else {
		shape.QPS = c.rate(qpsFlag)
	}
	isPoisson := parsed(c, arrivalsFlag, "even or poisson", func(text string) (isPoisson, ok bool) {
		isPoisson = strings.EqualFold(text, model.Poisson)
		return isPoisson, isPoisson || strings.EqualFold(text, "even")
	})
	if isPoisson {
		shape.Arrivals = model.Poisson
	}
	if shape.BurstEvery > 0 && !c.isSet(burstFlag) {
		c.fail(burstEveryFlag, "add --burst, the pods of each wave")
	}
	if shape.Burst > 0 && !c.isSet(qpsFlag) && shape.RampTo == 0 {
		shape.QPS = 0
		if shape.Arrivals != "" {
			c.fail(arrivalsFlag, "it applies to a steady rate, and --burst alone has none; add --qps")
		}
	}
	load.Duration = c.duration(durationFlag, time.Second)
	load.Count = int(c.integer(countFlag, 1, 1e9))
	isSingleWave := shape.QPS == 0 && shape.BurstEvery == 0 && !isAuto
	switch {
	case isSingleWave && load.Count > shape.Burst:
		c.fail(countFlag, "one wave has only %d pods; add --burst-every", shape.Burst)
	case load.Duration > 0, isSingleWave:
	case load.Count == 0:
		load.Duration = time.Minute
	case shape.RampTo > 0 && shape.Burst > 0:
		c.fail(rampToFlag, "beside waves, --count does not say how long the ramp is; add --duration")
	case shape.RampTo > 0:
		seconds := min(float64(load.Count)/shape.RateAt(0.5), maxDuration.Seconds())
		load.Duration = time.Duration(math.Ceil(seconds)) * time.Second
	}
	if shard != nil {
		shape.QPS = shape.QPS / float64(shard.Of)
		shape.RampTo = shape.RampTo / float64(shard.Of)
		load.Count = c.shardShare(countFlag, load.Count, shard)
		shape.Burst = c.shardShare(burstFlag, shape.Burst, shard)
		shape.Background = c.shardShare(backgroundFlag, shape.Background, shard)
	}
	load.QPS = shape.QPS
	if !shape.IsEven() || shape.Background > 0 {
		load.Shape = shape
	}
}

func (c *call) isAutoRate() bool { return strings.EqualFold(c.text(qpsFlag), "auto") }

// replaceAutoRate lets a command that needs no search share a config file with a churn.
func (c *call) replaceAutoRate(qps string) {
	if c.isAutoRate() {
		c.err = cmp.Or(c.err, c.Set(qpsFlag.Name, qps))
	}
}

func (c *call) checkAutoRate() {
	const longestLife = time.Minute
	var life scenario.Range
	if life.UnmarshalText([]byte(c.text(deleteAfterFlag))) == nil && life.Max > longestLife {
		c.fail(qpsFlag, "auto times many pods' lives, and those of this --delete-after are too long; give a number, or use --background")
	}
	for _, flag := range []cli.Flag{burstFlag, rampToFlag, shardFlag} {
		if c.isSet(flag) {
			c.fail(qpsFlag, "auto finds the rate of one steady stream, so it cannot go with --%s; give a number", nameOf(flag))
		}
	}
}
