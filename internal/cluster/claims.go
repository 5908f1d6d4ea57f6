package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"podchurn/internal/scenario"
)

// This file keeps the run's claims off volumes that exist. Kubernetes gives a claim any free volume of
// its class before it has a new one made, and a claim has no way to say no.

const noProvisioner = "kubernetes.io/no-provisioner"

type storageClass struct {
	Metadata    metav1.ObjectMeta
	Provisioner string
}

func (s storageClass) isDefault() bool {
	return s.Metadata.Annotations["storageclass.kubernetes.io/is-default-class"] == "true"
}

// storage is what a claim could get. volumes is empty where they cannot be read.
type storage struct {
	classes []storageClass
	volumes []corev1.PersistentVolume
}

func (c *session) readStorage(ctx context.Context) (*storage, error) {
	var classes struct{ Items []storageClass }
	data, err := c.getJSON(ctx, "/apis/storage.k8s.io/v1/storageclasses")
	if err = cmp.Or(err, json.Unmarshal(data, &classes)); err != nil {
		return nil, fmt.Errorf("the StorageClasses cannot be listed: %w", err)
	}
	volumes, err := typed[corev1.PersistentVolume, corev1.PersistentVolumeList](&c.clients, c.core, "persistentvolumes", "").List(ctx, metav1.ListOptions{})
	if err != nil {
		c.result.notef("PersistentVolumes cannot be listed, so it is not checked that the claims' StorageClass has no free one, which a claim would take")
		return &storage{classes: classes.Items}, nil
	}
	return &storage{classes.Items, volumes.Items}, nil
}

// danger says how a claim could come by a volume that is not new, or "".
func (s *storage) danger(claim *corev1.PersistentVolumeClaim, namespace string) string {
	name := cmp.Or(claim.Annotations[corev1.BetaStorageClassAnnotation], ptr.Deref(claim.Spec.StorageClassName, ""))
	classes := slices.DeleteFunc(slices.Clone(s.classes), func(class storageClass) bool {
		return class.Metadata.Name != name && (name != "" || !class.isDefault())
	})
	if len(classes) == 0 {
		return fmt.Sprintf("there is no StorageClass %s to make it a volume", cmp.Or(name, "by default"))
	}
	for _, class := range classes {
		if class.Provisioner == noProvisioner {
			return fmt.Sprintf("the StorageClass %s makes no volumes", class.Metadata.Name)
		}
		for i := range s.volumes {
			v, holder := &s.volumes[i], s.volumes[i].Spec.ClaimRef
			isFree := holder == nil && v.Spec.StorageClassName == class.Metadata.Name
			if isKeptForIt := holder != nil && holder.UID == "" && holder.Namespace == namespace && holder.Name == claim.Name; isFree || isKeptForIt {
				return fmt.Sprintf("the PersistentVolume %s is free", v.Name)
			}
		}
	}
	return ""
}

// checkClaim fails unless the claim will get a new volume.
func (c *session) checkClaim(ctx context.Context, subject string, claim *corev1.PersistentVolumeClaim) (err error) {
	if c.storage == nil {
		if c.storage, err = c.readStorage(ctx); err != nil {
			return fmt.Errorf("%s could take a volume that holds someone's data: %w.\nGrant that, or leave --create-claims out", subject, err)
		}
	}
	if danger := c.storage.danger(claim, c.namespace); danger != "" {
		return fmt.Errorf("%s could take a volume that holds someone's data: %s.\nGive it a storageClassName that makes new volumes and has none free, or make a claim yourself in a --namespace", subject, danger)
	}
	return nil
}

// checkOwnClaims checks those that each pod of a template gets.
func (c *session) checkOwnClaims(ctx context.Context, s *scenario.Scenario) error {
	for _, volume := range s.Pod.Volumes {
		if own := volume.Ephemeral; s.IsTemplate() && own != nil && own.VolumeClaimTemplate != nil {
			claim := &corev1.PersistentVolumeClaim{ObjectMeta: own.VolumeClaimTemplate.ObjectMeta, Spec: own.VolumeClaimTemplate.Spec}
			if err := c.checkClaim(ctx, fmt.Sprintf("the volume %s of %s", volume.Name, s.Name), claim); err != nil {
				return err
			}
		}
	}
	return nil
}
