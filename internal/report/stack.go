package report

import (
	"fmt"
	"strings"

	"podchurn/internal/stats"
)

// Stack is a bar of durations that follow one another. The stacks of a section have the same parts.
type Stack struct {
	Label string
	Parts []Part
}

// Part is one stretch of a Stack.
type Part struct {
	Name, Meaning string
	Ms            float64
	// Samples counts those that Ms is the median of.
	Samples int64
}

// Total is the length of the bar.
func (s *Stack) Total() (ms float64) {
	for _, part := range s.Parts {
		ms += part.Ms
	}
	return ms
}

// Text is the part's name and length.
func (p Part) Text() string {
	if p.Samples == 0 {
		return p.Name + " not measured"
	}
	return p.Name + " " + percentileText(stats.Latency{Count: p.Samples, P50Ms: p.Ms}, 50)
}

// line is the bar as a sum.
func (s *Stack) line() string {
	var parts []string
	for _, part := range s.Parts {
		parts = append(parts, part.Text())
	}
	return strings.TrimPrefix(s.Label+": ", ": ") + strings.Join(parts, " + ") + " = " + millis(s.Total())
}

// partColour gives the stages the colours that they have in a chart, and the part before them none.
func partColour(i int) string {
	if i == 0 {
		return "#6e7781"
	}
	return hex(palette[(i-1)%len(palette)])
}

// partWidth is a part's share of the longest of the stacks.
func partWidth(stacks []Stack, part Part) string {
	longest := 0.001
	for i := range stacks {
		longest = max(longest, stacks[i].Total())
	}
	return fmt.Sprintf("%.2f%%", 100*part.Ms/longest)
}
