package growth

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"podchurn/internal/model"
)

// Summary is the part of Describe that one leak keeps from run to run.
func (r *Result) Summary() string { return fmt.Sprintf("the %s gains %s", r.Component, r.Gauge.Noun()) }

// Describe gives the slope per unit of work where only one kind was done. Several steady kinds cannot be told apart.
func (r *Result) Describe() string {
	works := slices.Sorted(maps.Keys(r.Rates))
	per := "a minute"
	perSecond := 1 / time.Minute.Seconds()
	if len(works) == 1 {
		per = works[0].each()
		perSecond = r.Rates[works[0]]
	}
	text := fmt.Sprintf("the %s gains %s %s (%s to %s)", r.Component, amount(r.Gauge, r.Slope/perSecond), per,
		figure(r.Gauge, r.Low/perSecond), figure(r.Gauge, r.High/perSecond))
	if len(works) > 1 {
		var shares []string
		for _, work := range works {
			shares = append(shares, figure(r.Gauge, r.Slope/r.Rates[work])+" "+work.each())
		}
		text += ", which is " + strings.Join(shares, " or ")
	}
	return text + r.describeLimit() + fmt.Sprintf(". It rose from %s to %s", Level(r.Gauge, r.First.Value), Level(r.Gauge, r.Latest.Value))
}

func (w Work) each() string {
	if strings.ContainsAny(string(w[:1]), "aeiou") {
		return "an " + string(w)
	}
	return "a " + string(w)
}

func (r *Result) describeLimit() string {
	limit := "its limit"
	if r.Gauge == model.Memory {
		limit = "the node's free memory"
	}
	switch {
	case r.Limit == 0:
		return ""
	case r.Latest.Value >= nearLimit*r.Limit:
		return ", and has reached " + limit
	}
	minutes := (r.Limit - r.Latest.Value) / r.Slope / 60
	left := fmt.Sprintf("%.0f minutes", math.Ceil(minutes))
	if hours := minutes / 60; hours >= 72 {
		left = fmt.Sprintf("%.0f days", hours/24)
	} else if hours >= 3 {
		left = fmt.Sprintf("%.0f hours", hours)
	}
	return ", and reaches " + limit + " in " + left
}

func amount(gauge model.Gauge, value float64) string {
	if gauge == model.Memory {
		return figure(gauge, value) + " of memory"
	}
	return figure(gauge, value) + " " + gauge.Noun()
}

// Level is a value that the gauge has had, which is whole unless it is memory.
func Level(gauge model.Gauge, value float64) string {
	if gauge == model.Memory {
		return figure(gauge, value)
	}
	return strconv.FormatFloat(value, 'f', 0, 64)
}

// figure has three digits, or all that are before the point.
func figure(gauge model.Gauge, value float64) string {
	unit := ""
	switch {
	case gauge != model.Memory:
	case math.Abs(value) >= 1<<20:
		value, unit = value/(1<<20), " MiB"
	default:
		value, unit = value/(1<<10), " KiB"
	}
	decimals := 0
	if value != 0 {
		decimals = max(2-int(math.Floor(math.Log10(math.Abs(value)))), 0)
	}
	return strconv.FormatFloat(value, 'f', decimals, 64) + unit
}
