package main

import (
	"strings"
	"testing"
)

func TestCheck(t *testing.T) {
	for statement, want := range map[string]string{
		"if err := f(); err != nil {}":             "",
		"if err = f(); err != nil {}":              "",
		"if v, ok := m[k]; ok { f(v) }":            "",
		"switch v := f(); { case v > 0: }":         "",
		"a, b = b, a":                              "",
		"a, b := f()":                              "",
		"if list = append(list, c); c.ok {}":       "before the semicolon",
		"if p.n = f(); p.n > 0 {}":                 "before the semicolon",
		"if v := f(); other { g(v) }":              "before the semicolon",
		"if f(); ok {}":                            "before the semicolon",
		"switch f(); { case ok: }":                 "before the semicolon",
		"a, b = 1, f()":                            "each assignment",
		"a, b, c := 1, 2, 3":                       "each assignment",
		"_ = " + strings.Repeat("long+", 30) + "1": "columns",
	} {
		findings, err := check("a.go", "package a\nfunc _() {\n"+statement+"\n}")
		got := strings.Join(findings, "\n")
		if err != nil || (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%s: got %q and %v, want %q", statement, got, err, want)
		}
	}
}
