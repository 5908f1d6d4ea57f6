package cleanup

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"podchurn/internal/cluster/kube"
	"podchurn/internal/cluster/kubetest"
	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// recordingWrites returns what the process "one" of the run "a" owns in a shared namespace.
func recordingWrites(t *testing.T, responses map[string]string) (*Owned, *kubetest.WriteLog) {
	t.Helper()
	namespace, log := kubetest.RecordWrites(t, responses)
	return &Owned{Namespace: namespace, Selector: "podchurn/run=a", Labels: labels.Set{model.RunLabel: "a", model.ProcessLabel: "one"}}, log
}

const (
	settingsPath = "/api/v1/namespaces/mine/configmaps/settings"
	ourManager   = `{"manager":"podchurn","operation":"Update","fieldsV1":{"f:data":{"f:MODE":{}}}}`
	usedByA      = `"podchurn/used-by-one":"a"`
	usedByAAndB  = usedByA + `,"podchurn/used-by-two":"b"`
)

// settings is a ConfigMap that has the label of the run a.
func settings(annotations, managers string) string {
	return `{"kind":"ConfigMap","apiVersion":"v1","data":{"MODE":"test"},` +
		`"metadata":{"name":"settings","namespace":"mine","uid":"u","resourceVersion":"7",` +
		`"labels":{"podchurn/run":"a"},"annotations":{` + annotations + `},"managedFields":[` + managers + `]}}`
}

func TestRunAndCleanupRemoveOnlyWhatIsUnchanged(t *testing.T) {
	const (
		remove = "DELETE " + settingsPath + ` {"uid":"u","resourceVersion":"7"}`
		patch  = "PATCH " + settingsPath +
			` {"metadata":{"resourceVersion":"7","labels":{"podchurn/run":%s},"annotations":{%s"podchurn/used-by-one":null}}}`
	)
	handOver := fmt.Sprintf(patch, "null", "")
	for name, test := range map[string]struct{ object, want string }{
		"as it was made":       {object: settings(usedByA, ourManager), want: remove},
		"of an older release":  {object: settings(`"podchurn/used-by-one":"true"`, ourManager), want: remove},
		"used by another run":  {object: settings(usedByAAndB, ourManager), want: fmt.Sprintf(patch, `"b"`, "")},
		"a copy with our mark": {object: settings(usedByA, `{"manager":"kubectl-create"}`), want: handOver},
		"applied by its user": {
			object: settings(usedByA, ourManager+`,{"manager":"kubectl","operation":"Apply","fieldsV1":{"f:data":{"f:MODE":{}}}}`),
			want:   handOver,
		},
		"an entry was removed": {
			object: settings(usedByA+`,"podchurn/entries":"2"`, ourManager), want: fmt.Sprintf(patch, "null", `"podchurn/entries":null,`),
		},
	} {
		responses := func() map[string]string {
			list := `{"kind":"ConfigMapList","apiVersion":"v1","items":[` + test.object + "]}"
			return map[string]string{"/version": "{}", settingsPath: test.object, "/api/v1/configmaps": list}
		}
		t.Run(name+", at a run's end", func(t *testing.T) {
			c, log := recordingWrites(t, responses())
			c.Objects = []scenario.ObjectKey{{Kind: scenario.ConfigMap, Name: "settings"}}
			swept, err := c.Sweep(t.Context(), time.Minute)
			if err != nil || strings.Contains(swept.Note, "left in place") != strings.Contains(test.want, `"podchurn/run":null`) {
				t.Errorf("%+v, %v", swept, err)
			}
			log.Want(t, test.want)
		})
		t.Run(name+", in a cleanup", func(t *testing.T) {
			c, log := recordingWrites(t, responses())
			if _, err := Clean(t.Context(), c.Namespace.Client, Options{RunID: "a", Timeout: time.Minute}); err != nil {
				t.Error(err)
			}
			log.Want(t, test.want)
		})
	}
}

func TestControllersDoNotMakeAnObjectTheUsers(t *testing.T) {
	for _, test := range []struct {
		object      scenario.Object
		fields      string
		isUnchanged bool
	}{
		{
			object: &corev1.PersistentVolumeClaim{}, isUnchanged: true,
			fields: `{"f:metadata":{"f:annotations":{".":{},"f:pv.kubernetes.io/bind-completed":{}}},` +
				`"f:spec":{"f:volumeName":{}},"f:status":{"f:phase":{}}}`,
		},
		{object: &corev1.PersistentVolumeClaim{}, fields: `{"f:spec":{"f:resources":{"f:requests":{"f:storage":{}}}}}`},
		{object: &corev1.ServiceAccount{}, fields: `{"f:imagePullSecrets":{},"f:secrets":{"k:{\"name\":\"a\"}":{}}}`, isUnchanged: true},
		{object: &corev1.ServiceAccount{}, fields: `{"f:metadata":{"f:labels":{"f:app":{}}}}`},
	} {
		var fields metav1.FieldsV1
		if err := fields.UnmarshalJSON([]byte(test.fields)); err != nil {
			t.Fatal(err)
		}
		test.object.SetLabels(labels.Set{model.RunLabel: "a"})
		test.object.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: kube.FieldManager}, {Manager: "other", FieldsV1: &fields}})
		if got := isUnchanged(test.object); got != test.isUnchanged {
			t.Errorf("%T with %s: unchanged is %t", test.object, test.fields, got)
		}
	}
}

func TestUsersNamespaceStaysAndPodsAreDeletedByUID(t *testing.T) {
	const (
		pods = `{"kind":"PodList","apiVersion":"v1","items":[` +
			`{"metadata":{"name":"web","namespace":"mine","uid":"u","labels":{"podchurn/run":"a"}}}]}`
		deletePod = `DELETE /api/v1/namespaces/mine/pods/web {"uid":"u"}`
	)
	responses := func() map[string]string {
		return map[string]string{
			"/version": "{}", "/api/v1/pods": pods, "/api/v1/namespaces/mine/pods": pods,
			// Someone has copied the run's label onto it.
			"/api/v1/namespaces": `{"kind":"NamespaceList","apiVersion":"v1","items":[` +
				`{"metadata":{"name":"mine","labels":{"podchurn/run":"a"}}}]}`,
		}
	}
	for name, remove := range map[string]func(*Owned) error{
		"a load": func(c *Owned) error { return c.Namespace.DeletePod(t.Context(), "web", "u", nil) },
		"the sweep": func(c *Owned) error {
			_, err := c.Sweep(t.Context(), time.Minute)
			return err
		},
		"cleanup": func(c *Owned) error {
			_, err := Clean(t.Context(), c.Namespace.Client, Options{RunID: "a", Timeout: time.Minute})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			c, log := recordingWrites(t, responses())
			if err := remove(c); err != nil {
				t.Error(err)
			}
			log.Want(t, deletePod)
		})
	}
}
