package cluster

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// writeLog has the deletes and patches that a server got, each as "VERB PATH DETAIL". The detail of a
// delete is its preconditions, and that of a patch its body.
type writeLog struct {
	mu    sync.Mutex
	calls []string
}

// recordingWrites serves these answers to GETs, each until its path or one below it is deleted. Other lists are empty.
func recordingWrites(t *testing.T, answers map[string]string) (*session, *writeLog) {
	t.Helper()
	log := &writeLog{}
	c := handledBy(t, func(w http.ResponseWriter, r *http.Request) {
		log.mu.Lock()
		defer log.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		body, _ := io.ReadAll(r.Body)
		switch r.Method {
		case http.MethodDelete:
			log.calls = append(log.calls, "DELETE "+r.URL.Path+" "+preconditionsIn(t, body))
			delete(answers, r.URL.Path)
			delete(answers, r.URL.Path[:strings.LastIndex(r.URL.Path, "/")])
		case http.MethodPatch:
			log.calls = append(log.calls, "PATCH "+r.URL.Path+" "+string(body))
		default:
			answer := answers[r.URL.Path]
			if answer == "" && !strings.HasSuffix(r.URL.Path, "/pods") {
				w.WriteHeader(http.StatusForbidden)
			}
			fmt.Fprint(w, cmp.Or(answer, `{"kind":"PodList","apiVersion":"v1"}`))
		}
	})
	c.plan.RunID, c.selector, c.labels = "a", "podchurn/run=a", labels.Set{model.ProcessLabel: "one"}
	return c, log
}

func preconditionsIn(t *testing.T, body []byte) string {
	t.Helper()
	var envelope runtime.Unknown
	var options metav1.DeleteOptions
	if err := cmp.Or(envelope.Unmarshal(body[len(protobufMagic):]), options.Unmarshal(envelope.Raw)); err != nil {
		t.Error(err)
	}
	text, _ := json.Marshal(options.Preconditions)
	return string(text)
}

func (l *writeLog) want(t *testing.T, calls ...string) {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Equal(l.calls, calls) {
		t.Errorf("got the calls\n  %s\nwant\n  %s", strings.Join(l.calls, "\n  "), strings.Join(calls, "\n  "))
	}
}

const (
	settingsPath = "/api/v1/namespaces/mine/configmaps/settings"
	ourManager   = `{"manager":"podchurn","operation":"Update","fieldsV1":{"f:data":{"f:MODE":{}}}}`
	usedByA      = `"podchurn/used-by-one":"a"`
	usedByAAndB  = usedByA + `,"podchurn/used-by-two":"b"`
)

// settings is a ConfigMap that has the label of the run a.
func settings(annotations, managers string) string {
	return `{"kind":"ConfigMap","apiVersion":"v1","data":{"MODE":"test"},"metadata":{"name":"settings","namespace":"mine","uid":"u","resourceVersion":"7",` +
		`"labels":{"podchurn/run":"a"},"annotations":{` + annotations + `},"managedFields":[` + managers + `]}}`
}

func TestRunAndCleanupRemoveOnlyWhatIsUnchanged(t *testing.T) {
	const (
		remove = "DELETE " + settingsPath + ` {"uid":"u","resourceVersion":"7"}`
		patch  = "PATCH " + settingsPath + ` {"metadata":{"resourceVersion":"7","labels":{"podchurn/run":%s},"annotations":{%s"podchurn/used-by-one":null}}}`
	)
	handOver := fmt.Sprintf(patch, "null", "")
	for name, test := range map[string]struct{ object, want string }{
		"as it was made":       {object: settings(usedByA, ourManager), want: remove},
		"of an older release":  {object: settings(`"podchurn/used-by-one":"true"`, ourManager), want: remove},
		"used by another run":  {object: settings(usedByAAndB, ourManager), want: fmt.Sprintf(patch, `"b"`, "")},
		"a copy with our mark": {object: settings(usedByA, `{"manager":"kubectl-create"}`), want: handOver},
		"applied by its user": {
			object: settings(usedByA, ourManager+`,{"manager":"kubectl","operation":"Apply","fieldsV1":{"f:data":{"f:MODE":{}}}}`), want: handOver,
		},
		"an entry was removed": {
			object: settings(usedByA+`,"podchurn/entries":"2"`, ourManager), want: fmt.Sprintf(patch, "null", `"podchurn/entries":null,`),
		},
	} {
		answers := func() map[string]string {
			list := `{"kind":"ConfigMapList","apiVersion":"v1","items":[` + test.object + "]}"
			return map[string]string{"/version": "{}", settingsPath: test.object, "/api/v1/configmaps": list}
		}
		t.Run(name+", at a run's end", func(t *testing.T) {
			c, log := recordingWrites(t, answers())
			c.held = []scenario.ObjectKey{{Kind: scenario.ConfigMap, Name: "settings"}}
			swept, err := c.Sweep(t.Context(), time.Minute)
			if err != nil || strings.Contains(swept.Note, "left in place") != strings.Contains(test.want, `"podchurn/run":null`) {
				t.Errorf("%+v, %v", swept, err)
			}
			log.want(t, test.want)
		})
		t.Run(name+", in a cleanup", func(t *testing.T) {
			c, log := recordingWrites(t, answers())
			if _, err := c.Clean(t.Context(), Cleanup{RunID: "a", Timeout: time.Minute}); err != nil {
				t.Error(err)
			}
			log.want(t, test.want)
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
			fields: `{"f:metadata":{"f:annotations":{".":{},"f:pv.kubernetes.io/bind-completed":{}}},"f:spec":{"f:volumeName":{}},"f:status":{"f:phase":{}}}`,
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
		test.object.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: fieldManager}, {Manager: "other", FieldsV1: &fields}})
		if got := isUnchanged(test.object); got != test.isUnchanged {
			t.Errorf("%T with %s: unchanged is %t", test.object, test.fields, got)
		}
	}
}

func TestAnotherRunsObjectIsShared(t *testing.T) {
	c, log := recordingWrites(t, map[string]string{settingsPath: settings(usedByA, ourManager)})
	c.plan.RunID, c.plan.Namespace, c.labels[model.ProcessLabel] = "b", "mine", "two"
	remark, err := c.provide(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}})
	if err != nil || !strings.Contains(remark, "shared with the run a") || len(c.held) != 1 {
		t.Errorf("%q, %v; it holds %v", remark, err, c.held)
	}
	log.want(t, "PATCH "+settingsPath+` {"metadata":{"resourceVersion":"7","annotations":{"podchurn/used-by-two":"b"}}}`)
}

func TestUsersClaimDoesNotStandInForTheRuns(t *testing.T) {
	c, log := recordingWrites(t, map[string]string{
		"/api/v1/namespaces/mine/persistentvolumeclaims/data": `{"kind":"PersistentVolumeClaim","apiVersion":"v1","metadata":{"name":"data"}}`,
	})
	c.plan.Namespace = "mine"
	_, err := c.provide(t.Context(), &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data"}})
	if !strings.Contains(fmt.Sprint(err), "may hold someone's data") {
		t.Error(err)
	}
	log.want(t)
}

func TestUsersNamespaceStaysAndPodsAreDeletedByUID(t *testing.T) {
	const (
		pods      = `{"kind":"PodList","apiVersion":"v1","items":[{"metadata":{"name":"web","namespace":"mine","uid":"u","labels":{"podchurn/run":"a"}}}]}`
		deletePod = `DELETE /api/v1/namespaces/mine/pods/web {"uid":"u"}`
	)
	answers := func() map[string]string {
		return map[string]string{
			"/version": "{}", "/api/v1/pods": pods, "/api/v1/namespaces/mine/pods": pods,
			// Someone has copied the run's label onto it.
			"/api/v1/namespaces": `{"kind":"NamespaceList","apiVersion":"v1","items":[{"metadata":{"name":"mine","labels":{"podchurn/run":"a"}}}]}`,
		}
	}
	for name, remove := range map[string]func(*session) error{
		"a load": func(c *session) error { return c.Delete(t.Context(), "web", "u", nil) },
		"the sweep": func(c *session) error {
			_, err := c.Sweep(t.Context(), time.Minute)
			return err
		},
		"cleanup": func(c *session) error {
			_, err := c.Clean(t.Context(), Cleanup{RunID: "a", Timeout: time.Minute})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			c, log := recordingWrites(t, answers())
			if err := remove(c); err != nil {
				t.Error(err)
			}
			log.want(t, deletePod)
		})
	}
}
