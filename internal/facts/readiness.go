package facts

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/model"
)

func (p *Pod) noteReady() {
	if !p.Ran || !p.Has(model.Started) {
		return
	}
	isReady := p.Condition(corev1.PodReady).Status == corev1.ConditionTrue
	if isReady || !p.Any(func(c *Container) bool { return c.hasReadinessOrStartupProbe() || !c.Past.Started }) {
		p.reach(model.Ready)
	}
	if len(p.stages.started) == 0 || p.Has(model.ReadyOver) {
		return
	}
	if isReady && !p.DeleteRequested() {
		p.measure(model.ReadyLatency, p.StartedAt)
	}
	p.AwaitsReady = !isReady && p.Any(func(c *Container) bool { return c.IsRunning() && c.hasReadinessOrStartupProbe() })
	if isReady || p.IsTerminal() {
		p.reach(model.ReadyOver)
	}
}

// noteNeverReady is called at the delete. A pod that is still unready after ReadyTimeout is sampled with the
// time that it has waited, unless its scenario tests its probes.
func (p *Pod) noteNeverReady() {
	testsProbes := p.Any(func(c *Container) bool { return c.Expect.Ready != nil || c.Expect.Restarts != nil })
	if !p.AwaitsReady || p.Has(model.ReadyOver) || testsProbes || p.Run.Now.Sub(p.StartedAt) < model.ReadyTimeout {
		return
	}
	if p.measure(model.ReadyLatency, p.StartedAt) {
		p.reach(model.NeverReady)
	}
}

func (c *Container) hasReadinessOrStartupProbe() bool {
	return cmp.Or(c.Spec.ReadinessProbe, c.Spec.StartupProbe) != nil
}
