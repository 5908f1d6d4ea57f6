package input

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func allocated(do func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// numbered repeats a format, in which %[1]d counts from 1 and %[2]d from 0.
func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i+1, i)
	}
	return text.String()
}

func nested(depth int, inner string) string {
	return strings.Repeat("[", depth) + inner + strings.Repeat("]", depth)
}

func TestRefusalsAreQuickAndShort(t *testing.T) {
	for name, test := range map[string]struct{ text, want string }{
		"equal keys":           {text: strings.Repeat("key: 1\n", 2000), want: `line 2: mapping key "key" already defined at line 1`},
		"long equal keys":      {text: strings.Repeat("? "+strings.Repeat("k", 100_000)+"\n: 1\n", 2), want: "already defined"},
		"one level too deep":   {text: nested(MaxDepth+1, ""), want: "limit of 256"},
		"deep documents":       {text: strings.Repeat("---\n"+nested(9000, "")+"\n", 33), want: "limit of 256"},
		"beyond the parser":    {text: nested(20_000, ""), want: "limit of 256"},
		"deep through aliases": {text: "a: &a " + nested(200, "") + "\nb: " + nested(200, "*a"), want: "limit of 256"},
		"too many items":       {text: nested(1, strings.Repeat("a,", MaxItems)), want: "over 5 million"},
		"a long alias":         {text: "a: &a " + strings.Repeat("x", 300_000) + "\nb: " + nested(1, strings.Repeat("*a,", 5000)), want: "aliases repeat"},
		"aliases that double":  {text: "a0: &a0 x\n" + numbered("a%[1]d: &a%[1]d [*a%[2]d, *a%[2]d]\n", 99), want: "aliases repeat"},
		"merges that double":   {text: "a0: &a0 {}\n" + numbered("a%[1]d: &a%[1]d {<<: [*a%[2]d, *a%[2]d]}\n", 99), want: "aliases repeat"},
		"across documents":     {text: "&a " + strings.Repeat("x", 300_000) + strings.Repeat("\n--- *a", 5000), want: "aliases repeat"},
		"a merge of itself":    {text: "&a {<<: *a}", want: "contains itself"},
		"a merge of text":      {text: "<<: text", want: "takes a mapping"},
	} {
		data := []byte(test.text)
		var err error
		cost := allocated(func() { _, err = Parse("file", data) })
		if err == nil || !strings.Contains(err.Error(), test.want) || len(err.Error()) > 300 || cost > 32<<20 {
			t.Errorf("%s: %d MiB for %.400v; want %q", name, cost>>20, err, test.want)
		}
	}
}

func TestCostIsLinearBelowTheLimits(t *testing.T) {
	keys := func(n int) string { return numbered("k%[1]d: v%[2]d, ", n) }
	for name, text := range map[string]func(n int) string{
		"many keys":  func(n int) string { return "{" + keys(n) + "}" },
		"many bad":   func(n int) string { return "{" + numbered("k%[1]d: [%[2]d], ", n) + "}" },
		"merges":     func(n int) string { return "{<<: [" + numbered("{k%[1]d: v%[2]d}, ", n) + "]}" },
		"aliases":    func(n int) string { return "{a: &a x, " + numbered("k%[1]d-%[2]d: *a, ", n) + "}" },
		"a long key": func(n int) string { return "? " + strings.Repeat("k", 10*n) + "\n: {" + keys(n) + "}" },
		"deep paths": func(n int) string {
			return strings.Repeat("{a-key: ", n/20) + "{" + keys(n) + strings.Repeat("}", n/20+1)
		},
	} {
		cost := func(n int) uint64 {
			data := []byte(text(n))
			return allocated(func() {
				documents, err := Parse("file", data)
				if err != nil {
					t.Fatal(name, err)
				}
				fields, _ := documents[0].Fields()
				for _, field := range fields {
					documents[0].Get(field.Name)
				}
				_, _ = documents[0].JSON()
				_ = Decode(documents[0], new(map[string]string))
			})
		}
		if small, large := cost(1000), cost(4000); large > 6*small {
			t.Errorf("%s: four times the text takes %d bytes, up from %d", name, large, small)
		}
	}
}

func TestJSONAppliesMergesInOrder(t *testing.T) {
	const text = "- &a {x: 1, y: 1}\n- &b {<<: {w: ~}, y: 2.5, z: true}\n- {<<: [*a, *b], x: own, 7: 2026-01-02T03:04:05Z}\n"
	const want = `[{"x":1,"y":1},{"y":2.5,"z":true,"w":null},{"x":"own","7":"2026-01-02T03:04:05Z","y":1,"z":true,"w":null}]`
	documents, err := Parse("file", []byte(text+"---\n"+nested(MaxDepth, "x")))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := documents[0].JSON(); err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestErrorsOfAContainerAreShortAndQuoteNoSecret(t *testing.T) {
	for text, want := range map[string]string{
		"env: [{name: A, value: x,hunter2,hunter2}]":   "already defined",
		"env: [{name: A, value: !hunter2 [a]}]":        "found a list",
		"args: hunter2":                                "not shown",
		"name: !!binary hunter2*":                      "cannot decode",
		"name: {[hunter2]: a}":                         "invalid map key",
		"? " + strings.Repeat("k", 100_000) + "\n: a":  "unknown key",
		"name: 0." + strings.Repeat("1", 100_000):      "expected text",
		"resources: {requests: {cpu: '1e-999999999'}}": "out of range",
		"resources: {limits: {memory: '1e999999999'}}": "out of range",
		"resources: {limits: {memory: {hunter2: a}}}":  "quantities must match",
	} {
		documents, err := Parse("file", []byte(text))
		if err == nil {
			err = Decode(documents[0], new(corev1.Container))
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") || len(err.Error()) > 300 {
			t.Errorf("%.60q: %.400v; want %q", text, err, want)
		}
	}
}
