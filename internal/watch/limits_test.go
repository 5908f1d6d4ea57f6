package watch

import (
	"runtime"
	"strings"
	"testing"

	"podchurn/internal/input"
)

func TestStreamsOverALimitAreRefusedQuickly(t *testing.T) {
	asJSON, yamlPod := podJSON("a"), asYAML(podJSON("a"))+"---\n"
	deep := strings.Repeat("[", 9000) + strings.Repeat("]", 9000)
	for name, test := range map[string]struct{ text, want string }{
		"deep JSON":     {text: asJSON + `{"x":` + deep + "}", want: "limit of 256"},
		"deep YAML":     {text: yamlPod + "x: " + deep, want: "limit of 256"},
		"equal keys":    {text: yamlPod + strings.Repeat("key: 1\n", 2000), want: "already defined"},
		"empty items":   {text: "[" + strings.Repeat("{},", 200_000) + "{}]", want: "not a pod"},
		"many items":    {text: `{"x":[` + strings.Repeat("1,", input.MaxItems) + "1]}", want: "over 5 million"},
		"nested Lists":  {text: strings.Repeat(`{"items":[`, 100) + asJSON + strings.Repeat("]}", 100), want: "Lists within Lists"},
		"a long number": {text: `{"wave":` + strings.Repeat("9", 100_000) + "}", want: "cannot unmarshal"},
		"a secret":      {text: "value: *hunter2\n", want: "unknown anchor referenced"},
		"aliases": {
			text: yamlPod + "a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a,", 1000) + "]", want: "aliases repeat",
		},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _, err := read(test.text)
		runtime.ReadMemStats(&after)
		cost := (after.TotalAlloc - before.TotalAlloc) >> 20
		if err == nil || !strings.Contains(err.Error(), test.want) || len(err.Error()) > 700 || cost > 100 {
			t.Errorf("%s: %d MiB for %.800v; want %q", name, cost, err, test.want)
		}
	}
}
