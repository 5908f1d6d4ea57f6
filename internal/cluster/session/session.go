// Package session implements package cluster's interface for a real cluster.
package session

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/tools/remotecommand"
	utilexec "k8s.io/client-go/util/exec"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/agent"
	"podchurn/internal/cluster"
	"podchurn/internal/cluster/helperpod"
	"podchurn/internal/cluster/kube"
	"podchurn/internal/cluster/preflight"
	"podchurn/internal/model"
	"podchurn/internal/scenario"
	"podchurn/internal/watch"
	"podchurn/internal/workload"
)

// Cluster is a real cluster.
type Cluster struct{ Client *kube.Client }

// Preflight checks that the cluster can run the plan, and creates the run's namespace and objects, but no pod.
// After an error it has deleted them again; otherwise Sweep must follow.
func (c Cluster) Preflight(ctx context.Context, plan cluster.Plan) (*cluster.PreflightResult, error) {
	prepared, err := preflight.Run(ctx, c.Client, plan)
	if err != nil {
		return nil, err
	}
	prepared.Result.Session = &session{prepared: prepared, namespace: prepared.Owned.Namespace, runID: plan.RunID}
	return prepared.Result, nil
}

type session struct {
	prepared  *preflight.Prepared
	namespace *kube.Namespace
	runID     string
}

func (s *session) Create(ctx context.Context, template *corev1.Pod, name string) (types.UID, error) {
	s.prepared.Owned.RecordCreate()
	return s.namespace.CreatePod(ctx, template, name)
}

func (s *session) Delete(ctx context.Context, name string, uid types.UID, grace *int64) error {
	return s.namespace.DeletePod(ctx, name, uid, grace)
}

func (s *session) Get(ctx context.Context, name string) (*corev1.Pod, error) {
	return s.namespace.GetPod(ctx, name)
}

func (s *session) Act(ctx context.Context, name string, actions []model.Action) (model.ActionOutcome, error) {
	return s.prepared.Actions.Act(ctx, name, actions)
}

func (s *session) Exec(ctx context.Context, pod, container string, command []string) (output string, code int, err error) {
	const limit = 64 << 10
	out := &kube.Buffer{Limit: limit}
	err = s.namespace.Exec(ctx, pod, container, command, remotecommand.StreamOptions{Stdout: out, Stderr: out})
	if exit, ok := errors.AsType[utilexec.ExitError](err); ok {
		return out.String(), exit.ExitStatus(), nil
	}
	return out.String(), 0, err
}

func (s *session) TailLog(ctx context.Context, pod, container string, lines int64) (string, error) {
	return s.namespace.TailLog(ctx, pod, container, lines)
}

func (s *session) ReachesRuntime(ctx context.Context, pod string, failure error) bool {
	return !helperpod.IsPolicyDenial(failure.Error()) && s.prepared.Actions.Streams.ReachesKubelet(ctx, pod, failure)
}

func (s *session) NodeProxy(ctx context.Context, node, path string) ([]byte, error) {
	return s.namespace.Client.NodeProxy(ctx, node, path)
}

func (s *session) Canary(ctx context.Context) error {
	stop := s.prepared.Owned.StartKeepAlive(ctx)
	defer stop()
	return s.prepared.PodChecks.Run(ctx)
}

func (s *session) Prepare(pod *scenario.Scenario, variant string) workload.PreparedScenario {
	template := pod.Build(s.prepared.Options.OfVariant(variant))
	s.prepared.Owned.AnnotateLongestWait(template)
	return workload.PreparedScenario{Weighted: scenario.Weighted{Scenario: pod}, Variant: variant, Template: template}
}

func (s *session) StartPod(ctx context.Context, pod *scenario.Scenario, variant, node string) (*corev1.Pod, error) {
	return s.prepared.PodChecks.StartOn(ctx, pod, variant, node)
}

func (s *session) StopPod(ctx context.Context, p *corev1.Pod) { s.prepared.PodChecks.Stop(ctx, p) }

func (s *session) StartAgents(ctx context.Context) (agent.Fleet, error) {
	stop := s.prepared.Owned.StartKeepAlive(ctx)
	defer stop()
	return s.prepared.Agents.Start(ctx)
}

func (s *session) KeepAlive(ctx context.Context) { s.prepared.Owned.KeepAlive(ctx) }

func (s *session) Sweep(ctx context.Context, timeout time.Duration) (model.Swept, error) {
	s.prepared.Stop()
	return s.prepared.Owned.Sweep(ctx, timeout)
}

// eventSelector leaves out the Events that every pod has, except those that time its stages.
const eventSelector = "involvedObject.kind=Pod,reason!=Scheduled,reason!=FailedScheduling,reason!=Created"

// Sources returns the watch of the run's pods, and the other watches that RBAC allows.
func (s *session) Sources() watch.Sources {
	clusterWide := s.namespace.Client.In(metav1.NamespaceAll)
	sources := watch.Sources{
		Pods:   &kube.Source{Namespace: s.namespace, Resource: "pods", LabelSelector: s.prepared.Owned.Selector + ",!" + model.HelperLabel},
		Redial: s.namespace.Client.CloseConnections,
	}
	if s.prepared.CanWatch.Events {
		sources.Events = &kube.Source{Namespace: s.namespace, Resource: "events", FieldSelector: eventSelector}
	}
	if s.prepared.CanWatch.Nodes {
		sources.Nodes = &kube.Source{Namespace: clusterWide, Resource: "nodes"}
	}
	if s.prepared.CanWatch.AllPods {
		sources.Failed = &kube.Source{
			Namespace:     clusterWide,
			Resource:      "pods",
			FieldSelector: "status.phase=Failed",
			LabelSelector: model.RunLabel + "!=" + s.runID,
		}
	}
	return sources
}
