package verdict

import (
	"strings"
	"testing"

	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

func TestAClassIsSingledOutOnlyOnEnoughPods(t *testing.T) {
	for want, rates := range map[string][2]stats.Rate{
		"only on kata (5 of 10), and not on none (0 of 10)": {stats.RateOf(5, 10), stats.RateOf(0, 10)},
		"not on none (0 of 900), though that is too few":    {stats.RateOf(1, 900), stats.RateOf(0, 900)},
		"not on none (0 of 0), though that is too few":      {stats.RateOf(9, 9)},
		"it occurs on every class":                          {stats.RateOf(5, 10), stats.RateOf(4, 10)},
	} {
		s := &result.Summary{Environment: model.Environment{RuntimeClass: "kata", Versus: []model.Class{{Name: "none"}}}}
		s.Anomalies = map[string]*stats.Anomaly{"rule": {ByClass: map[string]stats.Rate{"kata": rates[0], "none": rates[1]}}}
		if got := DescribeClasses(s, "rule"); !strings.Contains(got, want) {
			t.Errorf("%s, want %s", got, want)
		}
	}
}
