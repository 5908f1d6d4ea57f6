package cluster

import (
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/types"
)

// mergePatch sets entries, and removes those that are nil. With a ResourceVersion it fails on any other.
type mergePatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion,omitempty"`
		Labels          map[string]*string `json:"labels,omitempty"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Data map[string]*string `json:"data,omitempty"`
}

func newPatch(resourceVersion string) mergePatch {
	var patch mergePatch
	patch.Metadata.ResourceVersion = resourceVersion
	patch.Metadata.Labels = map[string]*string{}
	patch.Metadata.Annotations = map[string]*string{}
	return patch
}

func annotate(key, value string) mergePatch {
	patch := newPatch("")
	patch.Metadata.Annotations[key] = &value
	return patch
}

func (c *Client) patchIn(ctx context.Context, namespace, resource, name string, patch mergePatch) error {
	body, _ := json.Marshal(patch) // It holds only strings.
	call := c.core.Patch(types.MergePatchType).Namespace(namespace).Resource(resource).Name(name)
	return call.Param("fieldManager", fieldManager).Body(body).Timeout(callTimeout).Do(ctx).Error()
}

func (c *session) patch(ctx context.Context, resource, name string, patch mergePatch) error {
	return c.patchIn(ctx, c.namespace, resource, name, patch)
}
