package cluster

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyAClaimThatGetsANewVolumeIsSafe(t *testing.T) {
	class := func(name, provisioner, isDefault string) storageClass {
		return storageClass{metav1.ObjectMeta{Name: name, Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": isDefault}}, provisioner}
	}
	volume := func(name, class string, holder *corev1.ObjectReference) corev1.PersistentVolume {
		return corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{StorageClassName: class, ClaimRef: holder}}
	}
	s := storage{
		classes: []storageClass{class("disk", "csi", "true"), class("local", noProvisioner, ""), class("mixed", "csi", "")},
		volumes: []corev1.PersistentVolume{
			volume("bound", "disk", &corev1.ObjectReference{Namespace: "shop", Name: "data", UID: "1"}), volume("spare", "mixed", nil),
			volume("waiting", "", &corev1.ObjectReference{Namespace: "shop", Name: "ledger"}),
		},
	}
	for _, test := range []struct{ name, class, danger string }{
		{name: "data"}, {name: "data", class: "disk"},
		{name: "data", class: "manual", danger: "no StorageClass manual"}, {name: "data", class: "local", danger: "makes no volumes"},
		{name: "data", class: "mixed", danger: "spare is free"}, {name: "ledger", danger: "waiting is free"},
	} {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: test.name}, Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: &test.class}}
		if got := s.danger(claim, "shop"); !strings.Contains(got, test.danger) || test.danger == "" && got != "" {
			t.Errorf("%+v: %q", test, got)
		}
	}
	if got := new(storage).danger(&corev1.PersistentVolumeClaim{}, "shop"); !strings.Contains(got, "by default") {
		t.Errorf("with no class at all: %q", got)
	}
}
