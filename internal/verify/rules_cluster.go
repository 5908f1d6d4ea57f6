package verify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/facts"
	"podchurn/internal/model"
)

// These rules report what the rest of the cluster did to a pod.
var _ = register(clusterRules,
	Rule{
		Name:     "disrupted",
		Disrupts: true,
		Severity: model.Warning,
		Expected: "The pod is left to run until podchurn deletes it.",
		Summary:  "The pod was evicted, preempted, deleted or unlabelled by someone else, or its node rebooted or turned NotReady.",
		Cause:    "The cluster, not the runtime.",
		checks: checks{
			check:   podCheck(disrupted),
			timed:   true,
			exposed: func(*facts.Pod) bool { return true },
		},
	},
	Rule{
		Name:     "rejected-by-kubelet",
		Reports:  []string{k8s + "#106884"},
		Expected: "The kubelet admits a pod that the scheduler has found room for.",
		Summary:  "The kubelet refused a pod that the scheduler had placed.",
		Cause: "The kubelet and the scheduler disagree about the node, " +
			"often because the kubelet still counts pods that the API shows as finished.",
		checks: checks{
			check:   podCheck(rejection),
			exposed: func(p *facts.Pod) bool { return p.Host != nil && !p.CreatedBound },
		},
	},
	Rule{
		Name:      "container-lost",
		LosesExit: true,
		Severity:  model.Warning,
		Reports:   []string{k8s + "#122160"},
		Expected:  "A container that has run ends with its real exit code.",
		Summary:   "A container that had run ended as ContainerStatusUnknown, or a restart of containerd lost its exit code.",
		Cause:     "It was removed from the runtime before its exit had been read and saved.",
		checks: checks{
			check:   containerCheck(containerLost),
			exposed: anyContainer((*facts.Container).HasStarted),
		},
	},
	Rule{
		Name:     "runtime-class-mismatch",
		Needs:    "an expected RuntimeClass",
		Expected: "Each pod has the RuntimeClass that the run expects.",
		Summary:  "A pod does not have the expected RuntimeClass.",
		Cause:    "The webhook that injects the class is down and fails open, so pods run on the default runtime.",
		checks: checks{
			check:   podCheck(runtimeClassMismatch),
			exposed: func(p *facts.Pod) bool { return expectedClass(p) != "" },
		},
	},
	Rule{
		Name:     "sandbox-trouble",
		Severity: model.Warning,
		input:    model.EventWatch,
		Needs:    "RBAC permission to watch Events, in a run or its recording",
		Expected: "A pod's sandbox is created, and stopped, on the first try.",
		Summary:  "The kubelet failed to create or stop a sandbox, or had to replace one.",
		Cause:    "The runtime or the network plugin returned an error. A delete that races a start can do this too.",
		checks: checks{
			check:   podCheck(sandboxTrouble),
			timed:   true,
			exposed: func(p *facts.Pod) bool { return p.Host != nil && p.Run.Config.Events },
		},
	},
)

// disrupted leaves out the disruption that a scenario asks for.
func disrupted(p *facts.Pod) string {
	if !p.RebootedAt.IsZero() {
		return "node " + p.Node + " restarted"
	}
	if reason := p.Expect.Reason; reason != "" {
		target := p.Condition(corev1.DisruptionTarget)
		if p.Latest.Status.Reason == reason || target.Status == corev1.ConditionTrue && target.Reason == corev1.PodReasonTerminationByKubelet {
			return ""
		}
	}
	return p.Disruption
}

func rejection(p *facts.Pod) string {
	status := &p.Latest.Status
	if status.Phase != corev1.PodFailed {
		return ""
	}
	reasons := []string{"UnexpectedAdmissionError", "NodeAffinity", "NodePorts", "NodeName", "TopologyAffinityError", "SMTAlignmentError"}
	hasRejectionReason := slices.Contains(reasons, status.Reason) || strings.HasPrefix(status.Reason, "OutOf")
	// After 1.25 the message has this prefix for any reason. Up to then, only the reason shows a rejection.
	if hasRejectionReason || strings.HasPrefix(status.Message, "Pod was rejected") {
		return strings.TrimSpace(status.Reason + ": " + status.Message)
	}
	return ""
}

func containerLost(c *facts.Container) string {
	if c.IsLost() {
		return "it had run, and is now " + facts.DescribeState(c.Status)
	}
	return ""
}

func expectedClass(p *facts.Pod) string { return cmp.Or(p.Plan.Variant, p.Run.Config.RuntimeClass) }

func runtimeClassMismatch(p *facts.Pod) string {
	if want := expectedClass(p); p.RuntimeClass != want {
		return fmt.Sprintf("its RuntimeClass is %s, not %s", p.RuntimeClass, want)
	}
	return ""
}

func sandboxTrouble(p *facts.Pod) string {
	reasons := []string{"FailedKillPod", "SandboxChanged"}
	if !p.Expect.SandboxMayFail {
		reasons = append(reasons, "FailedCreatePodSandBox")
	}
	if e := p.Event(reasons...); e != nil {
		return e.Reason + ": " + e.Message
	}
	return ""
}
