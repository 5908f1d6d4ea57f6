package cleanup

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"podchurn/internal/cluster/kubetest"
)

func TestOnlyEventsThatDecreaseExcuseATerminatingNamespace(t *testing.T) {
	for name, test := range map[string]struct {
		// before and after count the Events, where -1 is a refusal.
		before, after int64
		// goesLast says that the namespace is gone once its Events have been counted again.
		goesLast bool
		want     string
	}{
		"they decrease":            {before: 180_000, after: 150_000, want: "down from 180000 to 150000"},
		"they stay":                {before: 180_000, after: 180_000, want: "still terminating"},
		"they go, and it stays":    {before: 180_000, after: 0, want: "still terminating"},
		"they go, and then it too": {before: 180_000, after: 0, goesLast: true, want: "<nil>"},
		"they cannot be read":      {before: -1, after: -1, want: "still terminating"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var counts atomic.Int64
			namespace := kubetest.Handle(t, func(w http.ResponseWriter, r *http.Request) {
				isEvents := strings.HasSuffix(r.URL.Path, "/events")
				n := test.before
				if isEvents && counts.Add(1) > 1 {
					n = test.after
				}
				switch {
				case !isEvents && test.goesLast && counts.Load() > 1:
					w.WriteHeader(http.StatusNotFound)
				case !isEvents:
					fmt.Fprint(w, `{"kind":"Namespace","apiVersion":"v1"}`)
				case n < 0:
					w.WriteHeader(http.StatusForbidden)
				case n == 0:
					fmt.Fprint(w, `{"items":[]}`)
				default:
					fmt.Fprintf(w, `{"metadata":{"remainingItemCount":%d},"items":[{}]}`, n-1)
				}
			})
			note, err := deleteNamespace(t.Context(), namespace, 2*time.Second)
			if got := fmt.Sprint(note, err); !strings.Contains(got, test.want) || note != "" && err != nil {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
