package kube

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// MergePatch sets map entries, and removes those that are nil. A ResourceVersion is a precondition.
type MergePatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion,omitempty"`
		Labels          map[string]*string `json:"labels,omitempty"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Data map[string]*string `json:"data,omitempty"`
}

// NewPatch returns an empty patch for that version of an object.
func NewPatch(resourceVersion string) MergePatch {
	var patch MergePatch
	patch.Metadata.ResourceVersion = resourceVersion
	patch.Metadata.Labels = map[string]*string{}
	patch.Metadata.Annotations = map[string]*string{}
	return patch
}

// TimestampPatch sets an annotation to the current time.
func TimestampPatch(annotation string) MergePatch {
	patch := NewPatch("")
	patch.Metadata.Annotations[annotation] = new(time.Now().UTC().Format(time.RFC3339))
	return patch
}

// Patch patches an object of the core API group as FieldManager.
func (n *Namespace) Patch(ctx context.Context, resource, name string, patch MergePatch) error {
	body, _ := json.Marshal(patch) // It holds only strings.
	request := n.request(http.MethodPatch, resource).Name(name).SetHeader("Content-Type", string(types.MergePatchType))
	return request.Param("fieldManager", FieldManager).Body(body).Timeout(CallTimeout).Do(ctx).Error()
}
