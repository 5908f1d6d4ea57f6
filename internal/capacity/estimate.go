package capacity

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/room"
)

// Estimate says what a search of these nodes will do for that many classes, and how long it may take.
func (o *Options) Estimate(nodes []room.Node, classes int) string {
	const drainTime, densityTime = 15 * time.Second, 3 * time.Minute
	_, groups := GroupNodes(nodes)
	types := max(len(groups), 1)
	var parts []string
	var shortest, longest time.Duration
	addSearch := func(part string, doublings float64, stepTime time.Duration) {
		raises := 1 + math.Ceil(max(doublings, 0))
		parts = append(parts, part)
		// Up to two more steps repeat those at the limit.
		shortest += time.Duration(min(raises, 2+bisectionSteps/2)+1) * stepTime
		longest += time.Duration(raises+bisectionSteps+2) * stepTime
	}
	if o.Overhead {
		const defaultShapes, shapeTime = 3, time.Minute
		shapes := time.Duration(cmp.Or(len(o.Shapes), defaultShapes))
		parts = append(parts, "one pod of each shape that fills its limits")
		shortest += shapes * shapeTime
		longest += 2 * shapes * shapeTime
	}
	if o.measuresRate() {
		part := fmt.Sprintf("steps of %s up to %s pods/s", model.Duration(o.Hold), result.Number(o.MaxQPS))
		addSearch(part, math.Log2(o.MaxQPS/firstQPS(len(nodes)/types, 0, o.MaxQPS)), o.Hold+2*o.Job+drainTime)
	}
	if burst := o.Target.TargetBurst; burst > 0 {
		within := o.Target.ReadyWithin()
		part := fmt.Sprintf("waves of up to %d pods per node, to be ready within %s", burst, model.Duration(within))
		addSearch(part, math.Log2(float64(burst)/firstWavePerNode), within+drainTime)
	}
	total := func(perType time.Duration) model.Duration {
		if o.Density {
			perType += densityTime
		}
		return model.Duration(max((perType * time.Duration(types*classes)).Round(time.Minute), time.Minute))
	}
	return fmt.Sprintf("%s; this takes about %s to %s, or longer on slow nodes, or where steps must be repeated",
		strings.Join(parts, ", then "), total(shortest), total(longest))
}
