package facts

import (
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
)

const (
	nodeName = "worker"
	// timeout is both the start timeout and the delete timeout.
	timeout = time.Minute
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// history feeds observations to a Writer, and records what its Listener is told.
type history struct {
	writer Writer
	now    time.Time
	// object is the pod that the next observation is about.
	object  *corev1.Pod
	version int

	// pod is the facts of the last pod that reached a milestone.
	pod        *Pod
	milestones []model.Milestone
	requests   map[model.JudgeRequest]int
	latencies  map[model.Latency][]time.Duration
	// reported collects each observation's LeakedOrSlowPods.
	reported []*PodResources
	// needsPods is the answer to StillNeeds.
	needsPods bool
}

func newHistory(config model.JudgeConfig) *history {
	h := &history{
		now:       epoch,
		requests:  map[model.JudgeRequest]int{},
		latencies: map[model.Latency][]time.Duration{},
	}
	config.StartTimeout = model.Duration(timeout)
	config.DeleteTimeout = model.Duration(timeout)
	h.writer = NewWriter(model.JudgeConfig{}, h)
	h.observe(model.Observation{Kind: model.Began, Config: &config})
	return h
}

func (h *history) Reached(milestone model.Milestone, p *Pod) {
	h.pod = p
	h.milestones = append(h.milestones, milestone)
}

func (h *history) Requested(request model.JudgeRequest, _ *Pod) { h.requests[request]++ }

func (h *history) Measured(latency model.Latency, _ *Pod, took time.Duration) {
	h.latencies[latency] = append(h.latencies[latency], took)
}

func (h *history) Changed(*Pod, bool) {}

func (h *history) StillNeeds(*Pod) bool { return h.needsPods }

func (h *history) observe(o model.Observation) {
	o.At = h.now
	h.writer.Observe(&o)
	h.reported = append(h.reported, h.writer.LeakedOrSlowPods...)
}

// signal is an observation that has nothing but its kind.
func (h *history) signal(kind model.ObservationKind) { h.observe(model.Observation{Kind: kind}) }

// advance moves the clock, with no observation.
func (h *history) advance(d time.Duration) { h.now = h.now.Add(d) }

// wait lets time pass with a healthy pod watch, and then ticks.
func (h *history) wait(d time.Duration) {
	h.advance(d)
	h.signal(model.WatchAlive)
	h.signal(model.Tick)
}

// call is an observation of an API call on the current pod.
func (h *history) call(kind model.ObservationKind, failure *model.Failure) {
	request := &model.Request{Name: h.object.Name, UID: h.object.UID, Kept: true}
	h.observe(model.Observation{Kind: kind, Request: request, Failure: failure})
}

// An edit changes the pod for its next watch event.
type edit func(*corev1.Pod)

// watch delivers a new version of the current pod.
func (h *history) watch(kind model.ObservationKind, edits ...edit) {
	h.object = h.object.DeepCopy()
	for _, apply := range edits {
		apply(h.object)
	}
	h.version++
	h.object.ResourceVersion = strconv.Itoa(h.version)
	h.observe(model.Observation{Kind: kind, Pod: h.object})
}

func (h *history) update(edits ...edit) { h.watch(model.Modified, edits...) }

// sendCreate begins a kept pod with one container, which may not restart.
func (h *history) sendCreate() {
	h.version++
	name := "pod-" + strconv.Itoa(h.version)
	h.object = &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)},
		Spec:       corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main"}}},
		Status:     corev1.PodStatus{Phase: corev1.PodPending},
	}
	h.call(model.CreateSent, nil)
}

func (h *history) boundPod(edits ...edit) {
	h.sendCreate()
	h.call(model.CreateAnswered, nil)
	h.watch(model.Added, edits...)
	h.update(func(p *corev1.Pod) { p.Spec.NodeName = nodeName })
}

func (h *history) runningPod(edits ...edit) {
	h.boundPod(edits...)
	h.update(running)
}

func (h *history) sendDelete() {
	h.call(model.DeleteSent, nil)
	h.call(model.DeleteAnswered, nil)
	h.update(terminating(1))
}

// kill deletes the current pod, whose container exits 137, and removes it.
func (h *history) kill() {
	h.sendDelete()
	h.update(exits(137), inPhase(corev1.PodFailed))
	h.watch(model.Deleted, terminating(0))
}

func (h *history) event(reason, message string) {
	event := &model.Event{Pod: h.object.UID, Container: "main", Reason: reason, Message: message}
	h.observe(model.Observation{Kind: model.EventSeen, Event: event})
}

func (h *history) node(node model.Node) {
	node.Name = nodeName
	h.observe(model.Observation{Kind: model.NodeSeen, Node: &node})
}

func (h *history) wantLatency(t *testing.T, latency model.Latency, want ...time.Duration) {
	t.Helper()
	if got := h.latencies[latency]; !slices.Equal(got, want) {
		t.Errorf("%s latency: got %v, want %v", latency, got, want)
	}
}

func terminating(graceSeconds int64) edit {
	return func(p *corev1.Pod) {
		p.DeletionTimestamp = new(metav1.NewTime(epoch))
		p.DeletionGracePeriodSeconds = &graceSeconds
	}
}

func inPhase(phase corev1.PodPhase) edit { return func(p *corev1.Pod) { p.Status.Phase = phase } }

func restartsAlways(p *corev1.Pod) { p.Spec.RestartPolicy = corev1.RestartPolicyAlways }

// statusOf returns the status of the pod's container, and adds one if need be.
func statusOf(p *corev1.Pod) *corev1.ContainerStatus {
	if len(p.Status.ContainerStatuses) == 0 {
		p.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main"}}
	}
	return &p.Status.ContainerStatuses[0]
}

func containerID(instance int32) string { return "containerd://" + strconv.Itoa(int(instance)) }

func waiting(reason string) edit {
	return func(p *corev1.Pod) {
		statusOf(p).State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
	}
}

func running(p *corev1.Pod) {
	p.Status.Phase = corev1.PodRunning
	status := statusOf(p)
	status.ContainerID = containerID(status.RestartCount)
	status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(epoch)}}
}

func terminated(end Termination) edit {
	return func(p *corev1.Pod) {
		status := statusOf(p)
		status.ContainerID = containerID(status.RestartCount)
		own := end
		own.ContainerID = status.ContainerID
		status.State = corev1.ContainerState{Terminated: &own}
	}
}

func exits(code int32) edit {
	return terminated(Termination{ExitCode: code, Reason: "Error", StartedAt: metav1.NewTime(epoch)})
}

var statusUnknown = terminated(Termination{ExitCode: 137, Reason: "ContainerStatusUnknown"})

// restarted moves the container's state to lastState, and runs its next instance.
func restarted(p *corev1.Pod) {
	status := statusOf(p)
	status.LastTerminationState = status.State
	status.RestartCount++
	running(p)
}
