package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"podchurn/internal/model"
	"podchurn/internal/phrase"
	"podchurn/internal/result"
	"podchurn/internal/stats"
)

// plain makes text safe to show on one line: no escape code, line break or change of writing
// direction gets through.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// PlainLines is plain for text whose line breaks are its own.
func PlainLines(text string) string {
	lines := strings.Split(text, "\n")
	for i := range lines {
		lines[i] = plain(lines[i])
	}
	return strings.Join(lines, "\n")
}

// count writes 90000 as 90,000.
func count[N int | int64](n N) string {
	text := strconv.FormatInt(int64(n), 10)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func millis(ms float64) string {
	if ms >= 999.5 {
		return result.Number(ms/1000) + "s"
	}
	return result.Number(math.Round(ms*100)/100) + "ms"
}

// percent shows a share to two digits, or as many as keep 99.9% from showing as 100%.
func percent(share float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(100*share, 'g', 2, 64), 64)
	if rounded == 100 && share < 1 {
		rounded = math.Floor(1000*share) / 10
	}
	return strconv.FormatFloat(rounded, 'f', -1, 64) + "%"
}

// upperBound shows an upper bound, so it rounds up: to one digit below 1%, and to a tenth above.
func upperBound(share float64) string {
	if share <= 0 {
		return "0%"
	}
	unit := min(math.Pow(10, math.Floor(math.Log10(100*share))), 0.1)
	return result.Number(math.Ceil(100*share/unit)*unit) + "%"
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%s %ss", count(n), noun)
}

// prefixed returns lead and text, or nothing if text is empty.
func prefixed(lead, text string) string {
	if text == "" {
		return ""
	}
	return lead + text
}

func clip(text string) string { return phrase.ShortenMiddle(text, longestText) }

func signedMillis(ms float64) string {
	if ms < 0 {
		return "-" + millis(-ms)
	}
	return "+" + millis(ms)
}

func mebibytes(bytes int64) string { return result.Number(float64(bytes)/(1<<20)) + " MiB" }

func durationText(d time.Duration) string {
	return model.Duration(max(d, 0).Round(time.Second)).String()
}

func rateText(r stats.Rate) string { return count(r.Pods) + " of " + count(r.Of) }

func mapStrings(texts []string, change func(string) string) (changed []string) {
	for _, text := range texts {
		changed = append(changed, change(text))
	}
	return changed
}

var yesOrNo = map[bool]string{true: "yes", false: "no"}

const (
	fewSamplesMark = "~"
	fewSamplesText = fewSamplesMark + " marks a percentile of too few samples: p50 needs 3, p90 30 and p99 300."
)

// percentileText is a dash with no samples, and is marked with too few.
func percentileText(l stats.Latency, percentile int) string {
	switch {
	case l.Count == 0:
		return "-"
	case !stats.HasSamplesFor(percentile, l.Count):
		return fewSamplesMark + millis(l.At(percentile))
	}
	return millis(l.At(percentile))
}

func percentilesText(l stats.Latency) string {
	if l.Count == 0 {
		return "-"
	}
	return "p50 " + percentileText(l, 50) + " p99 " + percentileText(l, 99)
}
