package workload

import (
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// PreparedScenario is one variant of a scenario, ready to be sent.
type PreparedScenario struct {
	scenario.Weighted
	Variant string
	// Template is the pod, with no name. It is shared, and never changed.
	Template *corev1.Pod
	// Control is nil unless the scenario needs control pods beside it.
	Control *PreparedScenario
}

// ControlFor prepares the control pods of a scenario, or returns nil if it needs none.
func ControlFor(s *scenario.Scenario, variant string, options scenario.Options) *PreparedScenario {
	if !s.NeedsControl() {
		return nil
	}
	control := scenario.Control(s)
	template := control.Build(options.OfVariant(variant))
	template.Labels[model.ControlLabel] = "true"
	return &PreparedScenario{Weighted: scenario.Weighted{Scenario: control}, Variant: variant, Template: template}
}

// Key tells the variants of a scenario apart.
func (s PreparedScenario) Key() string { return s.Name + " " + s.Variant }

// Plan is that of one pod with this delete, and with the scenario's own fault. The default runtime has no VM to hit.
func (s PreparedScenario) Plan(deletion model.DeletePlan) model.Plan {
	plan := model.Plan{Scenario: s.Name, Variant: s.Variant, Delete: deletion}
	if s.Chaos.Fault != "" && s.Variant != model.NoRuntimeClass {
		plan.Chaos = s.Chaos
		plan.Delete = model.DeletePlan{After: model.AfterSettled}
	}
	return plan
}

func scenarioOf(scenarios []PreparedScenario, plan model.Plan) *PreparedScenario {
	// Only someone else's pod that carries the run's label could be of no scenario.
	i := slices.IndexFunc(scenarios, func(s PreparedScenario) bool { return s.Name == plan.Scenario && s.Variant == plan.Variant })
	return &scenarios[max(i, 0)]
}

// Planner returns the plan of each pod in turn, and false when there are no more.
type Planner func() (model.Plan, bool)

// Mix plans pods without end, by smooth weighted round robin, so that short runs keep the shares.
func Mix(scenarios []PreparedScenario, policy DeletePolicy, random *rand.Rand) Planner {
	credits := make([]float64, len(scenarios))
	total := 0.0
	for i, s := range scenarios {
		credits[i] = random.Float64() * s.Weight
		total = total + s.Weight
	}
	return func() (model.Plan, bool) {
		for i := range scenarios {
			credits[i] += scenarios[i].Weight
		}
		i := slices.Index(credits, slices.Max(credits))
		credits[i] -= total
		return scenarios[i].Plan(policy(&scenarios[i], random)), true
	}
}

// Repeat goes through the plans that many times.
func Repeat(plans []model.Plan, times int) Planner {
	next := 0
	return func() (model.Plan, bool) {
		next++
		return plans[(next-1)%len(plans)], next <= times*len(plans)
	}
}

// Each plans one pod of each scenario, with this delete.
func Each(scenarios []PreparedScenario, deletion model.DeletePlan) (plans []model.Plan) {
	for _, s := range scenarios {
		plans = append(plans, model.Plan{Scenario: s.Name, Variant: s.Variant, Delete: deletion})
	}
	return plans
}

// Check plans one round of a check: each scenario's tries, at its own moment and with its own fault. Those may
// keep a pod from meeting its expectations, so one more pod then runs to its end.
func Check(scenarios []PreparedScenario) (plans []model.Plan) {
	toItsEnd := model.DeletePlan{After: model.AfterSettled}
	for _, s := range scenarios {
		plan := s.Plan(ptr.Deref(s.Delete.At, toItsEnd))
		plans = append(plans, slices.Repeat([]model.Plan{plan}, max(s.Tries, 1))...)
		if !plan.Delete.IsKept() || plan.Chaos.Fault != "" {
			plans = append(plans, model.Plan{Scenario: s.Name, Variant: s.Variant, Delete: toItsEnd})
		}
	}
	return plans
}

// Pinned returns the scenario with node affinity for these nodes.
func (s PreparedScenario) Pinned(nodes ...string) PreparedScenario {
	s.Template = s.Template.DeepCopy()
	scenario.Pin(&s.Template.Spec, nodes)
	return s
}

func (s PreparedScenario) avoiding(node string) PreparedScenario {
	s.Template = s.Template.DeepCopy()
	scenario.Avoid(&s.Template.Spec, node)
	return s
}
