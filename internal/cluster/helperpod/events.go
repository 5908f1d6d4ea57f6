package helperpod

import (
	"context"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podchurn/internal/model"
)

var policyDenial = regexp.MustCompile(`blocked by policy|code = PermissionDenied|denied the request|denied request`)

// IsPolicyDenial reports whether a message is a denial by kata-agent's policy, or by admission.
func IsPolicyDenial(message string) bool { return policyDenial.MatchString(message) }

// Events are a pod's Events by reason. The counts of those with the same reason are summed.
type Events map[string]corev1.Event

// Events returns an empty map if Events cannot be listed.
func (r *Runner) Events(ctx context.Context, p *corev1.Pod) Events {
	byReason := Events{}
	list, err := r.Namespace.Events().List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(p.UID)})
	if err != nil {
		return byReason
	}
	for _, event := range list.Items {
		// A cached image has a Pulled with no Pulling.
		if event.Reason == "Pulled" && strings.Contains(event.Message, "already present") {
			continue
		}
		if r.Redactor.CoversMessages(p) {
			event.Message = r.Redactor.Event(event.Reason, event.Message)
		}
		// Failures with different messages are separate Events. A denial is the most informative.
		earlier := byReason[event.Reason]
		event.Count += earlier.Count
		if IsPolicyDenial(earlier.Message) {
			event.Message = earlier.Message
		}
		byReason[event.Reason] = event
	}
	return byReason
}

func (e Events) isPulling() bool { return e["Pulling"].Count > e["Pulled"].Count+e["Failed"].Count }

// describe says what a pod is waiting for.
func (e Events) describe(p *corev1.Pod) string {
	text := "it is " + string(model.StageOf(p))
	if p.Spec.NodeName != "" {
		text += " on " + p.Spec.NodeName
	}
	if e.isPulling() {
		return text + "; " + e["Pulling"].Message
	}
	for _, reason := range []string{"FailedCreatePodSandBox", "FailedMount", "Failed", "TriggeredScaleUp"} {
		if event, ok := e[reason]; ok {
			return text + "; " + event.Message
		}
	}
	return text
}
