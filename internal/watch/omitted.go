package watch

import (
	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
)

// omittedPods follows the pods that a recording leaves out, until each is gone. A replay ignores the answers and
// Events that come later, since it does not know their pod.
type omittedPods struct {
	count int
	names map[string]bool
	uids  map[types.UID]bool
}

func newOmittedPods() omittedPods {
	return omittedPods{names: map[string]bool{}, uids: map[types.UID]bool{}}
}

func (p *omittedPods) add(name string) {
	p.count++
	p.names[name] = true
}

// includes reports whether an observation is of such a pod.
func (p *omittedPods) includes(o *model.Observation) bool {
	switch {
	case o.IsPodEvent() && p.names[o.Pod.Name]:
		p.uids[o.Pod.UID] = true
		if o.Kind == model.Deleted {
			delete(p.names, o.Pod.Name)
			delete(p.uids, o.Pod.UID)
		}
		return true
	case o.Request != nil:
		return p.names[o.Request.Name]
	case o.Event != nil:
		return p.uids[o.Event.Pod]
	}
	return false
}
