package wear

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// logs answers each read with its next text.
type logs struct {
	API
	texts []string
}

func (l *logs) TailLog(context.Context, string, string, int64) (string, error) {
	text := l.texts[0]
	l.texts = l.texts[1:]
	return text, nil
}

func lines(numbers ...int) (text string) {
	for _, number := range numbers {
		text += fmt.Sprintf("%-999d\n", number)
	}
	return text
}

func TestLogReads(t *testing.T) {
	for name, test := range map[string]struct {
		reads []string
		want  string
	}{
		"it goes on":                    {reads: []string{lines(1, 2), lines(2, 3), lines(7)}},
		"it is empty after a rotation":  {reads: []string{lines(1, 2), "", lines(9, 10)}},
		"its last line is not whole":    {reads: []string{lines(1, 2) + "3  "}},
		"a rotation cut its first line": {reads: []string{lines(1, 2), "   \n" + lines(9, 10)}},
		"a line is lost":                {reads: []string{lines(1, 3)}, want: "line 1 is followed by line 3"},
		"a line comes twice":            {reads: []string{lines(1, 1)}, want: "line 1 is followed by line 1"},
		"a line is cut":                 {reads: []string{lines(1) + "2  \n"}, want: "saw 4 bytes"},
		"it goes back":                  {reads: []string{lines(5), lines(3)}, want: "had reached line 5"},
		"it stops":                      {reads: []string{lines(5), lines(5), lines(5)}, want: "no new line"},
		"it stays empty":                {reads: []string{lines(5), "", ""}, want: "no new line"},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := New(&logs{texts: test.reads}, nil)
			p := &pod{}
			var errs []error
			for range test.reads {
				errs = append(errs, w.readLog(t.Context(), p))
				time.Sleep(staleAfter/2 + time.Second)
			}
			err := errors.Join(errs...)
			if (err == nil) != (test.want == "") || !strings.Contains(fmt.Sprint(err), test.want) {
				t.Errorf("%s: %v, want %q", name, err, test.want)
			}
		})
	}
}
