package result

import (
	"fmt"
	"strconv"
)

// Number formats a measured value to three significant digits, with no exponent.
func Number(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// GivenPercent formats a share that the user chose, without rounding it.
func GivenPercent(share float64) string { return fmt.Sprintf("%.6g%%", 100*share) }
