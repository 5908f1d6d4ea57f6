package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	binder "k8s.io/component-helpers/storage/volume"

	"podchurn/internal/scenario"
	"podchurn/internal/watch"
)

// This file keeps the run's claims off PersistentVolumes that exist. Kubernetes binds a claim to any
// matching free volume before it provisions one, and a claim cannot opt out of that.

const useOwnClaim = "make a claim yourself in a --namespace, and leave --create-claims out"

// claimGuard has the claims that the run creates, or that Kubernetes creates for its pods.
type claimGuard struct {
	claims  []*corev1.PersistentVolumeClaim
	classes []storagev1.StorageClass
	volumes []corev1.PersistentVolume
	// stopWatch is nil until the volumes are watched.
	stopWatch context.CancelFunc
}

// readStorage lists the StorageClasses and the PersistentVolumes, once.
func (c *session) readStorage(ctx context.Context) error {
	if len(c.guard.claims) > 0 {
		return nil
	}
	var classes storagev1.StorageClassList
	data, err := c.getJSON(ctx, "/apis/storage.k8s.io/v1/storageclasses")
	if err == nil {
		err = json.Unmarshal(data, &classes)
	}
	if err != nil {
		return fmt.Errorf("cannot list StorageClasses: %w", err)
	}
	client := typed[corev1.PersistentVolume, corev1.PersistentVolumeList](&c.clients, c.core, "persistentvolumes", "")
	volumes, err := client.List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("cannot list PersistentVolumes: %w", err)
	}
	if !c.may(ctx, "watch", "persistentvolumes", "") {
		return errors.New("this user may not watch PersistentVolumes")
	}
	c.guard.classes = classes.Items
	c.guard.volumes = volumes.Items
	return nil
}

// checkClaim fails unless the claim will get a new volume. It writes the class that it checked into spec,
// so that a default class which changes later does not matter.
func (c *session) checkClaim(ctx context.Context, subject string, meta metav1.ObjectMeta, spec *corev1.PersistentVolumeClaimSpec) error {
	const risk = "%s could take a volume that holds someone's data: %w.\n%s, or " + useOwnClaim
	if err := c.readStorage(ctx); err != nil {
		return fmt.Errorf(risk, subject, err, "Grant list on storageclasses, and list and watch on persistentvolumes")
	}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: meta, Spec: *spec}
	claim.Namespace = c.namespace
	if err := c.guard.add(claim); err != nil {
		return fmt.Errorf(risk, subject, err, "Give it a storageClassName that provisions volumes and has none free")
	}
	spec.StorageClassName = claim.Spec.StorageClassName
	return nil
}

// checkEphemeralClaims checks the claims that each pod of a scenario gets.
func (c *session) checkEphemeralClaims(ctx context.Context, s *scenario.Scenario) error {
	for _, volume := range s.Pod.Volumes {
		if volume.Ephemeral == nil || volume.Ephemeral.VolumeClaimTemplate == nil {
			continue
		}
		template := volume.Ephemeral.VolumeClaimTemplate
		subject := fmt.Sprintf("the volume %s of %s", volume.Name, s.Name)
		if err := c.checkClaim(ctx, subject, template.ObjectMeta, &template.Spec); err != nil {
			return err
		}
	}
	return nil
}

// add sets the claim's class, and fails if the claim could be bound to a volume that exists.
func (g *claimGuard) add(claim *corev1.PersistentVolumeClaim) error {
	if claim.Spec.VolumeName != "" {
		return errors.New("it names one in volumeName")
	}
	class, err := g.classOf(claim)
	if err != nil {
		return err
	}
	if class.Provisioner == binder.NotSupportedProvisioner {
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
	if !binder.PersistentVolumeClaimHasClass(claim) {
		return g.defaultClass()
	}
	name := binder.GetPersistentVolumeClaimClass(claim)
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

// couldBind asks the binder's own matcher.
func couldBind(claim *corev1.PersistentVolumeClaim, volume *corev1.PersistentVolume) bool {
	// A new volume is Pending for a moment, and the matcher skips those.
	available := *volume
	available.Status.Phase = corev1.VolumeAvailable
	const delayBinding, vacEnabled = false, true
	match, err := binder.FindMatchingVolume(claim, []*corev1.PersistentVolume{&available}, nil, nil, delayBinding, vacEnabled)
	// Without a node, the matcher leaves the access modes to its caller.
	return err != nil || match != nil && binder.CheckAccessModes(claim, volume)
}

// watchVolumes halts the run as soon as a volume turns up that one of its claims could be bound to.
func (c *session) watchVolumes(ctx context.Context) {
	if len(c.guard.claims) == 0 || c.plan.DryRun {
		return
	}
	ctx, c.guard.stopWatch = context.WithCancel(context.WithoutCancel(ctx))
	go watch.Each(ctx, "volumes", &source{clients: &c.clients, resource: "persistentvolumes"}, func(object runtime.Object) {
		volume, ok := object.(*corev1.PersistentVolume)
		switch {
		case !ok:
		case c.guard.couldTake(volume):
			c.result.halt(fmt.Errorf("the PersistentVolume %s became free, and a claim of the run could have taken it; check that it is still Available", volume.Name))
		case c.guard.mayHaveTaken(volume, c.namespace):
			c.result.halt(fmt.Errorf("the PersistentVolume %s was bound to the claim %s, and was not provisioned for it; check its data", volume.Name, volume.Spec.ClaimRef.Name))
		}
	})
}

func (g *claimGuard) couldTake(volume *corev1.PersistentVolume) bool {
	return slices.ContainsFunc(g.claims, func(claim *corev1.PersistentVolumeClaim) bool { return couldBind(claim, volume) })
}

// mayHaveTaken finds a volume that was free and then bound during a gap in the watch.
func (g *claimGuard) mayHaveTaken(volume *corev1.PersistentVolume, namespace string) bool {
	ref := volume.Spec.ClaimRef
	if ref == nil || ref.Namespace != namespace {
		return false
	}
	i := slices.IndexFunc(g.volumes, func(listed corev1.PersistentVolume) bool { return listed.UID == volume.UID })
	wasBoundSo := i >= 0 && g.volumes[i].Spec.ClaimRef != nil && g.volumes[i].Spec.ClaimRef.UID == ref.UID
	isProvisioned := i < 0 && volume.Annotations[binder.AnnDynamicallyProvisioned] != ""
	free := volume.DeepCopy()
	free.Spec.ClaimRef = nil
	return !wasBoundSo && !isProvisioned && g.couldTake(free)
}
