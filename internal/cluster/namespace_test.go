package cluster

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestOnlyEventsThatDwindleExcuseALingeringNamespace(t *testing.T) {
	for name, test := range map[string]struct {
		// before and after count the Events, where -1 is a refusal.
		before, after, want int64
	}{
		"they dwindle":        {before: 180_000, after: 150_000, want: 150_000},
		"they stay":           {before: 180_000, after: 180_000},
		"they are gone":       {before: 180_000, after: 0},
		"they cannot be read": {before: -1, after: -1},
	} {
		var events atomic.Int64
		events.Store(test.before)
		c := handledBy(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			switch n := events.Load(); {
			case !strings.HasSuffix(r.URL.Path, "/events"):
				events.Store(test.after)
				fmt.Fprint(w, `{"kind":"Namespace","apiVersion":"v1"}`)
			case n < 0:
				w.WriteHeader(http.StatusForbidden)
			case n == 0:
				fmt.Fprint(w, `{"items":[]}`)
			default:
				fmt.Fprintf(w, `{"metadata":{"remainingItemCount":%d},"items":[{}]}`, n-1)
			}
		})
		left, err := c.removeNamespace(t.Context(), "mine", time.Millisecond)
		if left != test.want || (test.want == 0) != strings.Contains(fmt.Sprint(err), "still terminating") {
			t.Errorf("%s: %d Events are left, with the error %v", name, left, err)
		}
	}
}
