package repro

import (
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"podchurn/internal/model"
	"podchurn/internal/verify"
)

// watchFor sets what the script looks for. It returns false if no status and no timeout shows the finding.
func (sc *script) watchFor(example *Pod, expect *model.Expect) bool {
	switch signalOf(example.Finding) {
	case verify.SignalStartTimeout:
		if !example.BeforeDelete {
			return false
		}
		sc.hangsAt = "start"
	case verify.SignalDeleteTimeout:
		sc.hangsAt = "delete"
	case verify.SignalTerminalAndReady:
		sc.symptom = hasEnded + " ready=True"
		sc.farEnough = hasEnded
	case verify.SignalTerminalAndRunning:
		sc.symptom = hasEnded + " .*:running"
		sc.farEnough = hasEnded
	default:
		return sc.watchForExit(example, expect)
	}
	return true
}

func (sc *script) watchForExit(example *Pod, expect *model.Expect) bool {
	exit := offendingExit(example.Finding, expect)
	if exit == nil {
		return false
	}
	container := "[ :]" + regexp.QuoteMeta(example.Finding.Container)
	sc.symptom = fmt.Sprintf("%s:exit=%d[(]", container, exit.ExitCode)
	// These two reasons only repeat the exit code.
	if exit.Reason != "Error" && exit.Reason != "Completed" {
		sc.symptom += regexp.QuoteMeta(exit.Reason)
	}
	sc.farEnough = container + ":exit"
	if example.BeforeDelete {
		sc.farEnough = container + ":(running|exit)"
	}
	return true
}

func signalOf(finding *model.Finding) verify.WatchSignal {
	rule, _ := verify.RuleNamed(finding.Rule)
	return rule.Signal
}

// offendingExit returns the termination that a finding is about, if a healthy pod could not report it.
func offendingExit(finding *model.Finding, expect *model.Expect) *corev1.ContainerStateTerminated {
	if finding.Status == nil {
		return nil
	}
	statuses := slices.Concat(finding.Status.InitContainerStatuses, finding.Status.ContainerStatuses)
	i := slices.IndexFunc(statuses, func(status corev1.ContainerStatus) bool { return status.Name == finding.Container })
	if i < 0 {
		return nil
	}
	status := &statuses[i]
	switch signalOf(finding) {
	case verify.SignalCurrentExit:
		return status.State.Terminated
	case verify.SignalExitCode:
		return exitWithCode(status, finding.ExitCode)
	case verify.SignalCheckExit:
		container := expect.Containers[finding.Container]
		return exitWithCode(status, container.ExitOnFailedCheck, container.ExitOnFailedShutdown)
	default:
		return nil
	}
}

func exitWithCode(status *corev1.ContainerStatus, codes ...*int32) *corev1.ContainerStateTerminated {
	for _, exit := range []*corev1.ContainerStateTerminated{status.State.Terminated, status.LastTerminationState.Terminated} {
		for _, code := range codes {
			if exit != nil && ptr.Equal(code, &exit.ExitCode) {
				return exit
			}
		}
	}
	return nil
}
