package preflight

import (
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controller "k8s.io/component-helpers/storage/volume"
)

// mostly returns usual three times in four, so that many pairs match in all but one field.
func mostly[T any](random *rand.Rand, usual T, others ...T) T {
	if random.IntN(4) > 0 {
		return usual
	}
	return others[random.IntN(len(others))]
}

func randomClaimAndVolume(random *rand.Rand) (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume) {
	size := func() corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(mostly(random, "1Gi", "1G", "2Gi"))}
	}
	volumeMode := func() *corev1.PersistentVolumeMode {
		return mostly(random, nil, new(corev1.PersistentVolumeFilesystem), new(corev1.PersistentVolumeBlock))
	}
	accessModes := func() []corev1.PersistentVolumeAccessMode {
		both := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce, corev1.ReadWriteMany}
		return mostly(random, both[:1], both[1:], both)
	}
	annotations := func() map[string]string {
		return mostly(random, nil, map[string]string{corev1.BetaStorageClassAnnotation: mostly(random, "slow", "fast", "")})
	}
	gold := map[string]string{"tier": "gold"}
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: "run", Name: "data", Annotations: annotations()},
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName:          mostly(random, new("fast"), new("slow"), new(""), nil),
			Resources:                 corev1.VolumeResourceRequirements{Requests: size()},
			VolumeMode:                volumeMode(),
			AccessModes:               accessModes(),
			VolumeAttributesClassName: mostly(random, nil, new(""), new("tuned")),
			Selector:                  mostly(random, nil, &metav1.LabelSelector{}, &metav1.LabelSelector{MatchLabels: gold}),
		},
	}
	volume := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Annotations:       annotations(),
			Labels:            mostly(random, nil, gold),
			DeletionTimestamp: mostly(random, nil, &metav1.Time{}),
		},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName:          mostly(random, "fast", "slow", ""),
			Capacity:                  size(),
			VolumeMode:                volumeMode(),
			AccessModes:               accessModes(),
			VolumeAttributesClassName: mostly(random, nil, new("tuned")),
			ClaimRef: mostly(random, nil,
				&corev1.ObjectReference{Namespace: "run", Name: "data"},
				&corev1.ObjectReference{Namespace: "run", Name: "data", UID: "an-earlier-claim"},
				&corev1.ObjectReference{Namespace: "run", Name: "other"},
				&corev1.ObjectReference{Namespace: "other", Name: "data"}),
		},
		Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeAvailable},
	}
	return claim, volume
}

func controllerBinds(t *testing.T, claim *corev1.PersistentVolumeClaim, volume *corev1.PersistentVolume) bool {
	t.Helper()
	const delayBinding, hasAttributesClasses = false, true
	match, err := controller.FindMatchingVolume(claim, []*corev1.PersistentVolume{volume}, nil, nil, delayBinding, hasAttributesClasses)
	if err != nil {
		t.Fatal(err)
	}
	// Without a node, the matcher leaves the access modes to its caller.
	return match != nil && controller.CheckAccessModes(claim, volume)
}

func TestCouldBindAgreesWithTheController(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	answers := map[bool]int{}
	for range 5000 {
		claim, volume := randomClaimAndVolume(random)
		// This is the claim as an API server stores it with the VolumeAttributesClass gate off.
		withoutAttributes := claim.DeepCopy()
		withoutAttributes.Spec.VolumeAttributesClassName = nil
		want := controllerBinds(t, claim, volume) || controllerBinds(t, withoutAttributes, volume)
		if got := couldBind(claim, volume); got != want {
			t.Fatalf("couldBind is %t for the claim\n%v\nand the volume\n%v", got, claim, volume)
		}
		answers[want]++
	}
	if answers[true] < 200 || answers[false] < 200 {
		t.Errorf("the pairs are too one-sided to show agreement: %v", answers)
	}
	if noProvisioner != controller.NotSupportedProvisioner || provisionedByAnnotation != controller.AnnDynamicallyProvisioned {
		t.Error("a name differs from the controller's")
	}
}
