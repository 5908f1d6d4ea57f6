package sim

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// bind schedules a pod round robin, or queues it until a node has room.
func (c *Cluster) bind(p *simPod) {
	for range c.nodes {
		c.lastNode = (c.lastNode + 1) % len(c.nodes)
		node := &c.nodes[c.lastNode]
		if node.pods >= c.config.PodsPerNode || !matchesAffinity(p.object, node.name) {
			continue
		}
		p.node = node
		node.pods++
		c.update(p, func(next *corev1.Pod) {
			next.Spec.NodeName = node.name
			next.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}}
		})
		c.after(c.jitter(p, 40*time.Millisecond), p, c.accept)
		return
	}
	c.unschedulable = append(c.unschedulable, p)
	if len(p.object.Status.Conditions) > 0 {
		return
	}
	c.update(p, func(next *corev1.Pod) {
		next.Status.Conditions = []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
		}
	})
}

// bindNext is called when a node has room for one more pod.
func (c *Cluster) bindNext() {
	c.unschedulable = slices.DeleteFunc(c.unschedulable, func(waiting *simPod) bool { return waiting.gone })
	if len(c.unschedulable) > 0 {
		next := c.unschedulable[0]
		c.unschedulable = c.unschedulable[1:]
		c.bind(next)
	}
}

// matchesAffinity supports only the node affinity that a run uses: matchFields on node names.
func matchesAffinity(p *corev1.Pod, node string) bool {
	if p.Spec.Affinity == nil || p.Spec.Affinity.NodeAffinity == nil {
		return true
	}
	required := p.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		return true
	}
	return slices.ContainsFunc(required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool { return matchesTerm(term, node) })
}

func matchesTerm(term corev1.NodeSelectorTerm, node string) bool {
	for _, requirement := range term.MatchFields {
		mustBeListed := requirement.Operator == corev1.NodeSelectorOpIn
		if slices.Contains(requirement.Values, node) != mustBeListed {
			return false
		}
	}
	return true
}
