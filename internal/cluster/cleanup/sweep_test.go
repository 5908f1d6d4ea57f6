package cleanup

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"podchurn/internal/cluster/kubetest"
)

func TestSweepWaitsForAStuckPodOnlyAfterAFreeze(t *testing.T) {
	const stuckPod = `{"metadata":{"name":"web","deletionTimestamp":"2026-01-01T00:00:00Z"}}`
	for freezesVMs, wantLeft := range map[bool]int{false: 1, true: 0} {
		var lists atomic.Int32
		namespace := kubetest.Handle(t, func(w http.ResponseWriter, _ *http.Request) {
			pods := ""
			if lists.Add(1) == 1 {
				pods = stuckPod
			}
			fmt.Fprintf(w, `{"kind":"PodList","apiVersion":"v1","items":[%s]}`, pods)
		})
		owned := &Owned{Namespace: namespace, Selector: "podchurn/run=a", FreezesVMs: freezesVMs}
		if swept, err := owned.Sweep(t.Context(), time.Minute); err != nil || len(swept.Left) != wantLeft {
			t.Errorf("with freezes %t: %+v, %v", freezesVMs, swept, err)
		}
	}
}
