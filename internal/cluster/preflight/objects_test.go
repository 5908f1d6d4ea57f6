package preflight

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"podchurn/internal/cluster"
	"podchurn/internal/cluster/cleanup"
	"podchurn/internal/cluster/kubetest"
	"podchurn/internal/model"
)

// inSharedNamespace returns the objectCreator of the process "two" of the run "b".
func inSharedNamespace(t *testing.T, responses map[string]string) (*objectCreator, *kubetest.WriteLog) {
	t.Helper()
	namespace, log := kubetest.RecordWrites(t, responses)
	owned := &cleanup.Owned{Namespace: namespace, Labels: labels.Set{model.RunLabel: "b", model.ProcessLabel: "two"}}
	return newObjectCreator(owned, &cluster.Plan{RunID: "b", Namespace: "mine"}, nil, cluster.NewPreflightResult(nil)), log
}

func TestAnotherRunsObjectIsShared(t *testing.T) {
	const (
		settingsPath = "/api/v1/namespaces/mine/configmaps/settings"
		settings     = `{"kind":"ConfigMap","apiVersion":"v1","data":{"MODE":"test"},` +
			`"metadata":{"name":"settings","namespace":"mine","uid":"u","resourceVersion":"7",` +
			`"labels":{"podchurn/run":"a"},"annotations":{"podchurn/used-by-one":"a"},` +
			`"managedFields":[{"manager":"podchurn","operation":"Update","fieldsV1":{"f:data":{"f:MODE":{}}}}]}}`
	)
	c, log := inSharedNamespace(t, map[string]string{settingsPath: settings})
	remark, err := c.ensure(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}})
	if err != nil || !strings.Contains(remark, "shared with the run a") || len(c.owned.Objects) != 1 {
		t.Errorf("%q, %v; it holds %v", remark, err, c.owned.Objects)
	}
	log.Want(t, "PATCH "+settingsPath+` {"metadata":{"resourceVersion":"7","annotations":{"podchurn/used-by-two":"b"}}}`)
}

func TestUsersClaimDoesNotStandInForTheRuns(t *testing.T) {
	c, log := inSharedNamespace(t, map[string]string{
		"/api/v1/namespaces/mine/persistentvolumeclaims/data": `{"kind":"PersistentVolumeClaim","apiVersion":"v1","metadata":{"name":"data"}}`,
	})
	_, err := c.ensure(t.Context(), &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data"}})
	if !strings.Contains(fmt.Sprint(err), "may hold someone's data") {
		t.Error(err)
	}
	log.Want(t)
}
