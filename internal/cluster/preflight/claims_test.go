package preflight

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podchurn/internal/cluster"
	"podchurn/internal/cluster/kubetest"
	"podchurn/internal/scenario"
)

var (
	oneGi     = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	writeOnce = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
)

func classAnnotation(class string) map[string]string {
	return map[string]string{corev1.BetaStorageClassAnnotation: class}
}

func TestOnlyAClaimThatGetsANewVolumeIsSafe(t *testing.T) {
	type (
		claim  = corev1.PersistentVolumeClaim
		volume = corev1.PersistentVolume
	)
	classes := []storagev1.StorageClass{
		{ObjectMeta: metav1.ObjectMeta{Name: "old", Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}}},
		{ObjectMeta: metav1.ObjectMeta{
			Name: "fast", CreationTimestamp: metav1.Unix(1, 0),
			Annotations: map[string]string{"storageclass.beta.kubernetes.io/is-default-class": "true"},
		}},
		{ObjectMeta: metav1.ObjectMeta{Name: "local"}, Provisioner: "kubernetes.io/no-provisioner"},
	}
	for name, test := range map[string]struct {
		edit func(*claim, *volume)
		// refusal is empty for a claim that is safe.
		refusal string
	}{
		"a free volume of no class":      {edit: func(*claim, *volume) {}},
		"a free volume of another class": {edit: func(_ *claim, v *volume) { v.Spec.StorageClassName = "old" }},
		"a free volume of the default":   {edit: func(_ *claim, v *volume) { v.Spec.StorageClassName = "fast" }, refusal: "theirs is free"},
		"the class annotation of a volume": {refusal: "theirs is free", edit: func(_ *claim, v *volume) {
			v.Annotations = classAnnotation("fast")
		}},
		"the class annotation of a claim": {refusal: "theirs is free", edit: func(c *claim, v *volume) {
			c.Annotations = classAnnotation("old")
			c.Spec.StorageClassName = new("fast")
			v.Spec.StorageClassName = "old"
		}},
		"an empty class annotation": {edit: func(c *claim, _ *volume) { c.Annotations = classAnnotation("") }, refusal: "is empty"},
		"a volume that is too small": {edit: func(_ *claim, v *volume) {
			v.Spec.StorageClassName = "fast"
			v.Spec.Capacity = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Mi")}
		}},
		"a volume of another access mode": {edit: func(_ *claim, v *volume) { v.Spec.StorageClassName, v.Spec.AccessModes = "fast", nil }},
		"a bound volume": {edit: func(_ *claim, v *volume) {
			v.Spec.StorageClassName, v.Spec.ClaimRef = "fast", &corev1.ObjectReference{Namespace: "shop", Name: "data", UID: "1"}
		}},
		"a volume that is reserved for the name": {refusal: "theirs is free", edit: func(_ *claim, v *volume) {
			v.Spec.ClaimRef = &corev1.ObjectReference{Namespace: "shop", Name: "data"}
		}},
		"a volumeName":    {edit: func(c *claim, _ *volume) { c.Spec.VolumeName = "theirs" }, refusal: "volumeName"},
		"a missing class": {edit: func(c *claim, _ *volume) { c.Spec.StorageClassName = new("manual") }, refusal: "no StorageClass manual"},
		"no provisioner":  {edit: func(c *claim, _ *volume) { c.Spec.StorageClassName = new("local") }, refusal: "provisions no volumes"},
	} {
		c := &claim{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "data"}}
		c.Spec.AccessModes, c.Spec.Resources.Requests = writeOnce, oneGi
		v := volume{ObjectMeta: metav1.ObjectMeta{Name: "theirs"}, Spec: corev1.PersistentVolumeSpec{Capacity: oneGi, AccessModes: writeOnce}}
		test.edit(c, &v)
		err := (&claimGuard{classes: classes, volumes: []volume{v}}).add(c)
		if (err == nil) != (test.refusal == "") || !strings.Contains(fmt.Sprint(err), test.refusal) {
			t.Errorf("%s: got %v, want %q", name, err, test.refusal)
		}
		if err == nil && *c.Spec.StorageClassName != "fast" {
			t.Errorf("%s: the claim's class is %s, want the newest default", name, *c.Spec.StorageClassName)
		}
	}
}

const (
	listClasses = "GET /apis/storage.k8s.io/v1/storageclasses"
	fastClass   = `{"items":[{"metadata":{"name":"fast","annotations":{"storageclass.kubernetes.io/is-default-class":"true"}}}]}`
	noVolumes   = `{"kind":"PersistentVolumeList","apiVersion":"v1"}`
)

func withEphemeralClaim() *scenario.Scenario {
	volume := corev1.Volume{Name: "data"}
	volume.Ephemeral = &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{}}
	return &scenario.Scenario{Name: "mine", Pod: corev1.PodSpec{Volumes: []corev1.Volume{volume}}}
}

func TestClaimsAreRefusedWhereVolumesCannotBeListed(t *testing.T) {
	guard := &claimGuard{namespace: kubetest.Serve(t, map[string]string{listClasses: fastClass})}
	err := guard.checkEphemeralVolumes(t.Context(), withEphemeralClaim())
	if !strings.Contains(fmt.Sprint(err), "cannot list PersistentVolumes") {
		t.Error(err)
	}
}

func TestVolumeThatTheRunCouldTakeHaltsIt(t *testing.T) {
	const boundToRun = `,"claimRef":{"namespace":"mine","name":"web-data","uid":"1"}`
	for want, claimRef := range map[string]string{"theirs became free": "", "theirs was bound to the claim web-data": boundToRun} {
		namespace := kubetest.Handle(t, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case strings.HasSuffix(r.URL.Path, "/storageclasses"):
				fmt.Fprint(w, fastClass)
			case r.URL.Query().Has("watch"):
				const event = `{"type":"ADDED","object":{"kind":"PersistentVolume","apiVersion":"v1",` +
					`"metadata":{"name":%q%s},"spec":{"storageClassName":"fast"%s}}}`
				fmt.Fprintf(w, event, "provisioned", `,"annotations":{"pv.kubernetes.io/provisioned-by":"example.com/csi"}`, boundToRun)
				fmt.Fprintf(w, event, "theirs", "", claimRef)
			case r.Method == http.MethodGet:
				fmt.Fprint(w, noVolumes)
			default:
				w.WriteHeader(http.StatusForbidden)
			}
		})
		guard := &claimGuard{namespace: namespace}
		result := cluster.NewPreflightResult(nil)
		if err := guard.checkEphemeralVolumes(t.Context(), withEphemeralClaim()); err != nil {
			t.Fatal(err)
		}
		guard.startWatch(t.Context(), result.Halt)
		select {
		case <-result.Halted.Done():
		case <-time.After(time.Minute):
		}
		guard.stopWatch()
		if cause := context.Cause(result.Halted); !strings.Contains(fmt.Sprint(cause), want) {
			t.Errorf("got %v, want %s", cause, want)
		}
	}
}
