package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"podchurn/internal/model"
	"podchurn/internal/result"
)

var problemFormats = map[model.Problem]string{
	model.NeverScheduled: "%d pods were never scheduled: %s",
	model.CannotStart:    "%d pods could not start, because of their image or settings: %s",
	model.NeverStarted:   "%d pods could not start, and no similar pod did, so the cause may be the pod or the runtime: %s",
	model.Overloaded:     "%d pods timed out on a node that was working through a queue (%s): send less, or raise the timeouts",
	model.NodeDown:       "%d pods timed out on a node that was down: %s",
	model.NodeStalled:    "a node stopped starting pods for a while: %[2]s",
	model.SlowPull: "%d pods timed out while their image was being pulled (%s): " +
		"pull it onto the nodes first, or raise --start-timeout",
	model.NeverEnds: "%d pods did not end as expected (%s): correct --expect-exit, or raise --start-timeout",
	model.UnprovenExit: "%d pods ended with 9 when they were stopped, which may be the program's code or the runtime's (%s): " +
		"pass --expect-exit-on-term",
	model.InputMissing: "%d pods had a symptom that could not be judged, since a watch may have missed what explains it: %s",
	model.WatchBehind:  "%d pods could not be judged, because the watch was behind: %s",
	model.NotRemovable: "%d pods could not be removed, for a reason other than the runtime: %s",
}

func problemReasons(s *result.Summary) []string {
	var reasons []string
	for _, kind := range slices.Sorted(maps.Keys(s.Problems)) {
		format := cmp.Or(problemFormats[kind], "%d pods could not be judged: %s")
		reason := fmt.Sprintf(format, s.Problems[kind].Pods, s.Problems[kind].Example)
		if kind == model.Overloaded && s.RunKind() == model.Churn && describeShortfall(s) == "" {
			reason += suggestLoad(s, s.Rate.Started)
		}
		reasons = append(reasons, reason)
	}
	return reasons
}
