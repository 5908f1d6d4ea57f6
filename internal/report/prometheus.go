package report

import (
	"podchurn/internal/metrics"
	"podchurn/internal/result"
)

var _ = register(result.MetricsFile, func(d *Document) ([]byte, error) {
	if d.Result == nil {
		return nil, nil
	}
	return metrics.Text(&d.Result.Summary)
})
