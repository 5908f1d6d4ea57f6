package actions

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	utilexec "k8s.io/client-go/util/exec"

	"podchurn/internal/model"
)

func TestWantIsFoundAnywhereInTheOutput(t *testing.T) {
	filler := strings.Repeat("x", 2*maxKeptOutput)
	for name, test := range map[string]struct {
		writes  []string
		isFound bool
	}{
		"after what is kept":   {writes: []string{filler, "DONE", filler}, isFound: true},
		"split over writes":    {writes: []string{filler + "D", "O", "NE"}, isFound: true},
		"parted by other text": {writes: []string{filler + "DO", "-NE"}},
	} {
		got := newOutput(model.Action{Want: "DONE"})
		for _, text := range test.writes {
			if _, err := got.Write([]byte(text)); err != nil {
				t.Fatal(err)
			}
		}
		if mismatch := got.mismatch(); (mismatch == "") != test.isFound {
			t.Errorf("%s: %q", name, mismatch)
		}
	}
}

func TestOutputIsCheckedHoweverItIsSplit(t *testing.T) {
	for text, want := range map[string]string{
		"1\n2 two\r\n3\n":   "",
		"1\n2 two\r\n3":     "expected 3 numbered lines, saw 2",
		"1\n3\n2 two\r\n":   `expected 3 numbered lines in order, saw 3, of which line 2 begins with "3"`,
		"1\n2\n3\n4\n":      "expected 3 numbered lines, saw 4",
		"1\n2 tw\r\n3\n":    "expected 11 bytes, saw 10",
		"1\n22 wo\r\n3\n\n": `expected 3 numbered lines in order, saw 4, of which line 2 begins with "22"`,
	} {
		got := newOutput(model.Action{WantLines: 3, WantBytes: 11})
		for i := range len(text) {
			fmt.Fprint(got, text[i:i+1])
		}
		if got.mismatch() != want {
			t.Errorf("%q: %s", text, got.mismatch())
		}
	}
}

func TestRotatedLog(t *testing.T) {
	for log, want := range map[string]string{
		"7\n8\n9\n":  "",
		"1\n2\n3\n":  "expected a log that has been rotated, saw one that begins with line 1",
		"  \n8\n9\n": "",
		"6\n7\n9\n":  `expected 2 numbered lines in order, saw 3, of which line 8 begins with "9"`,
		"7\n":        "expected 2 numbered lines, saw 1",
		"":           "expected 2 numbered lines, saw 0",
	} {
		out := newOutput(model.Action{Logs: true, Rotated: true, WantLines: 2})
		fmt.Fprint(out, log)
		if got := out.mismatch(); got != want {
			t.Errorf("%q: %q, want %q", log, got, want)
		}
	}
}

func TestOnlyTheRuntimeCanRefuseAnExec(t *testing.T) {
	const ofRuntime = "Internal error occurred: error executing command in container: "
	for name, test := range map[string]struct {
		err    error
		passes bool
	}{
		"an error that names it": {err: errors.New(ofRuntime + "the file nothing was not found"), passes: true},
		"an exit code":           {err: utilexec.CodeExitError{Err: errors.New("exit"), Code: 127}, passes: true},
		"it ran":                 {},
		"a longer word":          {err: errors.New(ofRuntime + "nothingness")},
		"a dead shim":            {err: errors.New(ofRuntime + "ttrpc: closed")},
		"a broken connection":    {err: errors.New(`Post "https://127.0.0.1/exec?command=nothing": EOF`)},
	} {
		out := newOutput(model.Action{Exec: []string{"nothing"}, ExecOptions: model.ExecOptions{FailsToStart: true}})
		err := out.endExec(test.err)
		if passes := err == nil && out.mismatch() == ""; passes != test.passes {
			t.Errorf("%s: %v, %q", name, err, out.mismatch())
		}
	}
}
