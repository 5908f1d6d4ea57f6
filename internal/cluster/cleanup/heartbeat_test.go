package cleanup

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podchurn/internal/cluster/kubetest"
)

func TestCleanAllSparesOnlyActiveRuns(t *testing.T) {
	item := func(id string, heartbeat time.Time) string {
		const namespace = `{"metadata":{"name":"podchurn-%[1]s","creationTimestamp":"2020-01-01T00:00:00Z",` +
			`"labels":{"podchurn/run":%[1]q},"annotations":{%q:%q}}}`
		return fmt.Sprintf(namespace, id, heartbeatAnnotation, heartbeat.Format(time.RFC3339))
	}
	items := item("dead", time.Now().Add(-time.Hour)) + "," + item("live", time.Now())
	const noPods = `{"kind":"PodList","apiVersion":"v1"}`
	client := kubetest.Serve(t, map[string]string{
		"GET /version":     "{}",
		"GET /api/v1/pods": noPods,
		"GET /api/v1/namespaces/podchurn-dead/pods": noPods,
		"DELETE /api/v1/namespaces/podchurn-dead":   "{}",
		"GET /api/v1/namespaces":                    `{"kind":"NamespaceList","apiVersion":"v1","items":[` + items + "]}",
	}).Client
	cleaned, err := Clean(t.Context(), client, Options{Timeout: time.Second})
	if err != nil || len(cleaned) != 2 || cleaned[0].Namespaces != 1 || !cleaned[1].Spared {
		t.Errorf("%+v, %v", cleaned, err)
	}
}

func TestPodsCountAsHeartbeats(t *testing.T) {
	created := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	p := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(created)}}
	if got := lastHeartbeat(p); !got.Equal(created) {
		t.Errorf("a plain pod counts until %s", got)
	}
	owned := &Owned{LongestWait: time.Hour}
	owned.AnnotateLongestWait(p)
	if got := lastHeartbeat(p); !got.Equal(created.Add(time.Hour)) {
		t.Errorf("the pod of a run that may not patch counts until %s", got)
	}
}
