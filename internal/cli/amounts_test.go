package cli

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestSizeDoesNotPassOnAbsurdAmounts(t *testing.T) {
	stored := read(t, filepath.Join(sandbox(t), "internal/cli/testdata/size-v1/size.json"))
	const line = "size --from . --target-qps 20 "
	write(t, "size.json", stored)
	for amount, code := range map[string]int{
		"cpu=1": 0, "cpu=9e15": 3, "memory=7Ei": 3, "cpu=1e18": 2, "memory=1e19": 2, "memory=99Ei": 2, "cpu=1e999999999": 2,
	} {
		podchurn(t, code, line+"--requests "+amount)
	}
	for old, by := range map[string]string{
		`"milliCPU": 5,`:      `"milliCPU": -5,`,
		`"milliCPU": 0,`:      `"milliCPU": -9223372036854775808,`,
		`"perNodeQps": 0.5`:   `"perNodeQps": 1e-300`,
		`"meanStartMs": 1085`: `"meanStartMs": 1e300`,
	} {
		write(t, "size.json", strings.ReplaceAll(stored, old, by))
		podchurn(t, 3, line)
	}
}
