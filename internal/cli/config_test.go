package cli

import (
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

func TestListFlagsOfPairsTakeAMappingInAConfigFile(t *testing.T) {
	for _, flag := range allFlags() {
		if _, isList := flag.(*cli.StringSliceFlag); !isList {
			continue
		}
		placeholder, _ := usageOf(flag)
		want := ""
		if i := strings.IndexAny(placeholder, "=:"); i >= 0 {
			want = placeholder[i : i+1]
		}
		if got := pairSeparators[nameOf(flag)]; got != want {
			t.Errorf("--%s %s has %q in pairSeparators, want %q", nameOf(flag), placeholder, got, want)
		}
	}
}
