package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"podchurn/internal/cluster/kube"
	"podchurn/internal/hint"
	"podchurn/internal/scenario"
	"podchurn/internal/watch"
)

// claimGuard keeps the run's claims from binding to existing PersistentVolumes. Kubernetes binds a claim to any
// matching Available volume before it provisions one, and a claim cannot opt out of that.
type claimGuard struct {
	namespace *kube.Namespace
	// claims are those that the run creates, and those of its pods' ephemeral volumes.
	claims  []*corev1.PersistentVolumeClaim
	classes []storagev1.StorageClass
	volumes []corev1.PersistentVolume
	// stopWatch is nil until the volumes are watched.
	stopWatch context.CancelFunc
}

// readStorage lists the StorageClasses and the PersistentVolumes, once.
func (g *claimGuard) readStorage(ctx context.Context) error {
	if len(g.claims) > 0 {
		return nil
	}
	client := g.namespace.Client
	classes, err := kube.GetJSON[storagev1.StorageClassList](ctx, client, "/apis/storage.k8s.io/v1/storageclasses")
	if err != nil {
		return fmt.Errorf("cannot list StorageClasses: %w", err)
	}
	volumes, err := client.PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("cannot list PersistentVolumes: %w", err)
	}
	if !client.In(metav1.NamespaceNone).Can(ctx, "watch", "persistentvolumes") {
		return errors.New("this user may not watch PersistentVolumes")
	}
	g.classes = classes.Items
	g.volumes = volumes.Items
	return nil
}

// check fails unless the claim will get a new volume. It writes the StorageClass that it checked into spec,
// so that a later change of the default does not matter.
func (g *claimGuard) check(ctx context.Context, subject string, metadata metav1.ObjectMeta, spec *corev1.PersistentVolumeClaimSpec) error {
	refuse := func(cause error, advice string) error {
		return hint.Add(fmt.Errorf("%s could take a volume that holds someone's data: %w", subject, cause),
			advice+", or create a claim yourself in a --namespace, and leave --create-claims out")
	}
	if err := g.readStorage(ctx); err != nil {
		return refuse(err, "Grant list on storageclasses, and list and watch on persistentvolumes")
	}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metadata, Spec: *spec}
	claim.Namespace = g.namespace.Name
	if err := g.add(claim); err != nil {
		return refuse(err, "Give it a storageClassName that provisions volumes and has none free")
	}
	spec.StorageClassName = claim.Spec.StorageClassName
	return nil
}

// checkEphemeralVolumes checks the claims that each pod of a scenario gets.
func (g *claimGuard) checkEphemeralVolumes(ctx context.Context, s *scenario.Scenario) error {
	for _, volume := range s.Pod.Volumes {
		if volume.Ephemeral == nil || volume.Ephemeral.VolumeClaimTemplate == nil {
			continue
		}
		template := volume.Ephemeral.VolumeClaimTemplate
		subject := fmt.Sprintf("the volume %s of %s", volume.Name, s.Name)
		if err := g.check(ctx, subject, template.ObjectMeta, &template.Spec); err != nil {
			return err
		}
	}
	return nil
}

// add sets the claim's StorageClass, and fails if the claim could be bound to a volume that exists.
func (g *claimGuard) add(claim *corev1.PersistentVolumeClaim) error {
	if claim.Spec.VolumeName != "" {
		return errors.New("it names one in volumeName")
	}
	class, err := g.classOf(claim)
	if err != nil {
		return err
	}
	if class.Provisioner == noProvisioner {
		return fmt.Errorf("the StorageClass %s provisions no volumes", class.Name)
	}
	claim.Spec.StorageClassName = &class.Name
	for i := range g.volumes {
		if couldBind(claim, &g.volumes[i]) {
			return fmt.Errorf("the PersistentVolume %s is free", g.volumes[i].Name)
		}
	}
	g.claims = append(g.claims, claim)
	return nil
}

func (g *claimGuard) classOf(claim *corev1.PersistentVolumeClaim) (*storagev1.StorageClass, error) {
	named := storageClassName(claim.Annotations, claim.Spec.StorageClassName)
	if named == nil {
		return g.defaultClass()
	}
	name := *named
	if name == "" {
		return nil, errors.New("its StorageClass is empty, which asks for a volume that exists")
	}
	i := slices.IndexFunc(g.classes, func(class storagev1.StorageClass) bool { return class.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("there is no StorageClass %s to provision one", name)
	}
	return &g.classes[i], nil
}

// defaultClass takes the newest of several, as admission does.
func (g *claimGuard) defaultClass() (*storagev1.StorageClass, error) {
	var newest *storagev1.StorageClass
	for i := range g.classes {
		class := &g.classes[i]
		isDefault := class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" ||
			class.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true"
		if isDefault && (newest == nil || class.CreationTimestamp.After(newest.CreationTimestamp.Time)) {
			newest = class
		}
	}
	if newest == nil {
		return nil, errors.New("there is no default StorageClass to provision one")
	}
	return newest, nil
}

// startWatch calls halt as soon as a volume appears that one of the run's claims could bind to.
func (g *claimGuard) startWatch(ctx context.Context, halt func(error)) {
	if len(g.claims) == 0 {
		return
	}
	ctx, g.stopWatch = context.WithCancel(context.WithoutCancel(ctx))
	source := &kube.Source{Namespace: g.namespace.Client.In(metav1.NamespaceNone), Resource: "persistentvolumes"}
	go watch.Each(ctx, "volumes", source, func(object runtime.Object) {
		volume, ok := object.(*corev1.PersistentVolume)
		switch {
		case !ok:
		case g.anyCouldBind(volume):
			halt(fmt.Errorf("the PersistentVolume %s became free, and a claim of the run could have taken it; check that it is still Available",
				volume.Name))
		case g.mayHaveBound(volume):
			halt(fmt.Errorf("the PersistentVolume %s was bound to the claim %s, and was not provisioned for it; check its data",
				volume.Name, volume.Spec.ClaimRef.Name))
		}
	})
}

func (g *claimGuard) anyCouldBind(volume *corev1.PersistentVolume) bool {
	return slices.ContainsFunc(g.claims, func(claim *corev1.PersistentVolumeClaim) bool { return couldBind(claim, volume) })
}

// mayHaveBound detects a volume that became Available and was then bound during a gap in the watch.
func (g *claimGuard) mayHaveBound(volume *corev1.PersistentVolume) bool {
	ref := volume.Spec.ClaimRef
	if ref == nil || ref.Namespace != g.namespace.Name {
		return false
	}
	i := slices.IndexFunc(g.volumes, func(listed corev1.PersistentVolume) bool { return listed.UID == volume.UID })
	isNew := i < 0
	if isNew && volume.Annotations[provisionedByAnnotation] != "" {
		return false
	}
	if !isNew {
		if earlier := g.volumes[i].Spec.ClaimRef; earlier != nil && earlier.UID == ref.UID {
			return false
		}
	}
	unbound := volume.DeepCopy()
	unbound.Spec.ClaimRef = nil
	return g.anyCouldBind(unbound)
}
