package helperpod

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podchurn/internal/apicall"
	"podchurn/internal/cluster/kube"
	"podchurn/internal/model"
)

// DryRun returns the pod as admission leaves it. Its error is the API server's, redacted.
func (r *Runner) DryRun(ctx context.Context, template *corev1.Pod) (*corev1.Pod, error) {
	p := *template
	p.GenerateName = cmp.Or(template.Labels[model.ScenarioLabel], "agent") + "-"
	var admitted *corev1.Pod
	err := apicall.Retry(ctx, 10, r.isNamespaceNotReady, func() (err error) {
		admitted, err = r.Namespace.Pods().Create(ctx, &p, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	})
	if err != nil {
		return nil, r.Redactor.Refusal(err)
	}
	return admitted, nil
}

// isNamespaceNotReady matches the errors of a namespace that controllers have yet to set up.
func (r *Runner) isNamespaceNotReady(err error) bool {
	if apierrors.IsConflict(err) || kube.IsQuotaNotReady(err) {
		return true
	}
	// The second is OpenShift's, for the namespace's UID range.
	return r.IsNewNamespace && Mentions(err, `serviceaccount "default" not found`, "unable to find annotation")
}

// Mentions reports whether an API server's error has one of these lower-case phrases.
// Admission plugins and webhooks give their reasons only as text.
func Mentions(err error, phrases ...string) bool {
	message := strings.ToLower(err.Error())
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(message, phrase) })
}

// IsSecurityDenial reports whether admission rejected a pod for its securityContext.
func IsSecurityDenial(err error) bool {
	return Mentions(err, "podsecurity", "security context", "runas", "root")
}

// AdmissionHint says what to do about a pod that the API server rejected.
func AdmissionHint(err error) string {
	switch {
	case Mentions(err, "exceeded quota"):
		return "Free or raise the quota, or pass another --namespace"
	case Mentions(err, "must specify", "usage per"):
		return "Pass --requests, or --limits with both resources, as in --limits cpu=1,memory=256Mi"
	case Mentions(err, "runtimeclass"):
		return "Pass another --runtime-class, or --runtime-class none for the default runtime"
	case Mentions(err, "serviceaccount"):
		return "Pass a --service-account that exists in the --namespace, or put it beside the --pod-template"
	case IsSecurityDenial(err):
		return "Change the pod's securityContext, or pass a --namespace that allows it"
	case apierrors.IsNotFound(err):
		return "Create the namespace, or leave --namespace out for one of the run's own"
	case apierrors.IsInvalid(err):
		return "Correct the pod, or the flag that set that field"
	default:
		return "Pass another --namespace, or ask the cluster's owner to admit such pods"
	}
}
