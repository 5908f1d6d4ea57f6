package verify

import (
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
)

// history tells a story to a judge, one observation at a time, and notes what it concludes.
type history struct {
	judge *Judge
	now   time.Time
	// pod is the one that the story is about at the moment.
	pod     *corev1.Pod
	version int

	tripped  map[string]model.Severity
	coverage map[string]model.Coverage
	// exposed counts the pods that each rule was checked on.
	exposed   map[string]int
	reached   map[model.Milestone]int
	excused   []string
	findings  []model.Finding
	problems  []model.Problem
	latencies map[model.Latency][]time.Duration
	gone      []model.PodState
	requested map[model.JudgeRequest]int
}

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

const timeout = time.Minute

func newHistory(terms model.JudgeConfig, expect model.Expect) *history {
	h := &history{now: epoch, reached: map[model.Milestone]int{}, tripped: map[string]model.Severity{}, exposed: map[string]int{}, latencies: map[model.Latency][]time.Duration{}}
	h.coverage = map[string]model.Coverage{}
	h.requested = map[model.JudgeRequest]int{}
	// A history answers no direct read, unless it names a format that has them.
	terms.Lacks.Reads = terms.Version == 0
	h.judge = New(model.JudgeConfig{}, h)
	terms.StartTimeout, terms.DeleteTimeout, terms.Events = model.Duration(timeout), model.Duration(timeout), true
	terms.Scenarios = map[string]model.Expect{model.AnyScenario: expect, model.ControlScenario: neverExits}
	return h.tell(model.Observation{Kind: model.Began, Config: &terms})
}

func (h *history) Reached(milestone model.Milestone, state *model.PodState) {
	switch h.reached[milestone]++; milestone {
	case model.ProblemFound:
		h.problems = append(h.problems, state.Problem)
	case model.Judged:
		h.gone = append(h.gone, *state)
	default:
	}
}

func (h *history) Requested(request model.JudgeRequest, _ *model.PodState) { h.requested[request]++ }

func (h *history) Signed(*model.Finding, string) {}

func (h *history) Measured(latency model.Latency, _ *model.PodState, took time.Duration) {
	h.latencies[latency] = append(h.latencies[latency], took)
}

func (h *history) Covered(change model.CoverageChange, _ *model.PodState) {
	h.coverage[change.Rule] = h.coverage[change.Rule].With(change.Outcome, change.Count)
	h.exposed[change.Rule] = h.coverage[change.Rule].Checked()
}

func (h *history) Tripped(f *model.Finding, _ *model.PodState) { h.tripped[f.Rule] = f.Severity }
func (h *history) Documented(finding model.Finding)            { h.findings = append(h.findings, finding) }

func (h *history) Excused(e model.Excuse, _ *model.PodState) {
	h.excused = append(h.excused, e.Explanation)
}

func (h *history) end() *history { return h.tell(model.Observation{Kind: model.Ended}) }

func (h *history) tell(o model.Observation) *history {
	o.At = h.now
	h.judge.Observe(&o)
	return h
}

// An edit changes the pod for its next status.
type edit func(*corev1.Pod)

func (h *history) show(kind model.ObservationKind, edits ...edit) *history {
	h.pod = h.pod.DeepCopy()
	for _, change := range edits {
		change(h.pod)
	}
	h.version++
	h.pod.ResourceVersion = strconv.Itoa(h.version)
	return h.tell(model.Observation{Kind: kind, Pod: h.pod})
}

func (h *history) then(edits ...edit) *history { return h.show(model.Modified, edits...) }

// create begins a kept pod with the container "main", which may not restart.
func (h *history) create(edits ...edit) *history {
	return h.createAs(model.Request{Kept: true}, edits...)
}

// inBackground begins a pod of --background that is up.
func (h *history) inBackground() *history {
	h.createAs(model.Request{Plan: &model.Plan{Background: true}}, withReadinessProbe).then(func(p *corev1.Pod) { p.Spec.NodeName = "node" })
	return h.then(running("main"), phase(corev1.PodRunning)).then(ready, setCondition(corev1.ContainersReady, "True", time.Second))
}

// probeFails is the kubelet's Event of a probe that failed that long after the epoch.
func (h *history) probeFails(after time.Duration) *history {
	return h.tell(model.Observation{Kind: model.EventSeen, Event: &model.Event{Pod: h.pod.UID, Reason: "Unhealthy", Time: epoch.Add(after)}})
}

func (h *history) createAs(request model.Request, edits ...edit) *history {
	name := "pod-" + strconv.Itoa(h.version)
	request.Name = name
	h.pod = &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(h.now)},
		Spec:       corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main"}}},
		Status:     corev1.PodStatus{Phase: corev1.PodPending},
	}
	return h.tell(model.Observation{Kind: model.CreateSent, Request: &request}).show(model.Added, edits...)
}

func (h *history) bound(edits ...edit) *history {
	return h.create(edits...).then(func(p *corev1.Pod) { p.Spec.NodeName = "node" })
}

func (h *history) started(edits ...edit) *history {
	return h.bound(edits...).then(running("main"), phase(corev1.PodRunning))
}

func (h *history) delete() *history { return h.deleteWith(model.Request{}) }

func (h *history) deleteWith(request model.Request) *history {
	request.Name = h.pod.Name
	return h.tell(model.Observation{Kind: model.DeleteSent, Request: &request}).then(terminating(1))
}

func (h *history) remove() *history { return h.show(model.Deleted, terminating(0)) }

func (h *history) event(reason string) *history { return h.eventSaying(reason, "so it goes") }

func (h *history) eventSaying(reason, message string) *history {
	return h.tell(model.Observation{Kind: model.EventSeen, Event: &model.Event{Pod: h.pod.UID, Reason: reason, Message: message}})
}

// probeKill is the kubelet's Event of a kill for a failed probe.
func (h *history) probeKill() *history {
	return h.eventSaying("Killing", "Container main failed liveness probe, will be restarted")
}

// read answers a direct read with the pod at that version.
func (h *history) read(version int) *history {
	return h.tell(model.Observation{Kind: model.PodRead, Request: &model.Request{Name: h.pod.Name, ResourceVersion: strconv.Itoa(version)}})
}

func (h *history) node(n model.Node) *history {
	n.Name = "node"
	return h.tell(model.Observation{Kind: model.NodeSeen, Node: &n})
}

// wait lets time pass with a healthy watch.
func (h *history) wait(d time.Duration) *history {
	h.now = h.now.Add(d)
	return h.tell(model.Observation{Kind: model.WatchAlive}).tell(model.Observation{Kind: model.Tick})
}

// waitDeaf lets time pass with no sign of the watch.
func (h *history) waitDeaf(d time.Duration) *history {
	h.now = h.now.Add(d)
	return h.tell(model.Observation{Kind: model.Tick})
}

func terminating(grace int64) edit {
	return func(p *corev1.Pod) { p.DeletionTimestamp, p.DeletionGracePeriodSeconds = &p.CreationTimestamp, &grace }
}

func phase(phase corev1.PodPhase) edit { return func(p *corev1.Pod) { p.Status.Phase = phase } }

var failed, succeeded = phase(corev1.PodFailed), phase(corev1.PodSucceeded)

func reason(reason string) edit { return func(p *corev1.Pod) { p.Status.Reason = reason } }

func address(ip string) edit { return func(p *corev1.Pod) { p.Status.PodIP = ip } }

func policy(policy corev1.RestartPolicy) edit {
	return func(p *corev1.Pod) { p.Spec.RestartPolicy = policy }
}

var restartsAlways = policy(corev1.RestartPolicyAlways)

func withInit(p *corev1.Pod) { p.Spec.InitContainers = []corev1.Container{{Name: "init"}} }

func withSidecar(p *corev1.Pod) {
	p.Spec.InitContainers = []corev1.Container{{Name: "init", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}}
}

func withReadinessProbe(p *corev1.Pod) { p.Spec.Containers[0].ReadinessProbe = &corev1.Probe{} }

func withLivenessProbe(p *corev1.Pod) { p.Spec.Containers[0].LivenessProbe = &corev1.Probe{} }

func setCondition(kind corev1.PodConditionType, status corev1.ConditionStatus, after time.Duration) edit {
	return func(p *corev1.Pod) {
		p.Status.Conditions = slices.DeleteFunc(p.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
		p.Status.Conditions = append(p.Status.Conditions, corev1.PodCondition{Type: kind, Status: status, LastTransitionTime: metav1.NewTime(epoch.Add(after))})
	}
}

// status changes the status of "main", "init" or "debug", and adds it if need be.
func status(name string, change func(*corev1.ContainerStatus)) edit {
	return func(p *corev1.Pod) {
		statuses := &p.Status.ContainerStatuses
		switch name {
		case "init":
			statuses = &p.Status.InitContainerStatuses
		case "debug":
			statuses = &p.Status.EphemeralContainerStatuses
		}
		if len(*statuses) == 0 {
			*statuses = []corev1.ContainerStatus{{Name: name}}
		}
		change(&(*statuses)[0])
	}
}

func waiting(reason string) edit {
	return status("main", func(s *corev1.ContainerStatus) {
		s.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
	})
}

func waitingFor(message string) edit {
	return status("main", func(s *corev1.ContainerStatus) { s.State.Waiting.Message = message })
}

func instance(s *corev1.ContainerStatus) string {
	return "runtime://" + s.Name + "-" + strconv.Itoa(int(s.RestartCount))
}

func running(name string) edit {
	return status(name, func(s *corev1.ContainerStatus) {
		s.ContainerID, s.State = instance(s), corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(epoch)}}
	})
}

var ready = status("main", func(s *corev1.ContainerStatus) { s.Ready = true })

var noneReady = setCondition(corev1.ContainersReady, "False", 0)

var unready = status("main", func(s *corev1.ContainerStatus) { s.Ready = false })

func exits(name string, code int32, changes ...func(*corev1.ContainerStateTerminated)) edit {
	return status(name, func(s *corev1.ContainerStatus) {
		end := &corev1.ContainerStateTerminated{ExitCode: code, Reason: "Error", ContainerID: instance(s), StartedAt: metav1.NewTime(epoch), FinishedAt: metav1.NewTime(epoch)}
		for _, change := range changes {
			change(end)
		}
		s.ContainerID, s.Ready, s.State = instance(s), false, corev1.ContainerState{Terminated: end}
	})
}

func withoutTimes(end *corev1.ContainerStateTerminated) {
	end.StartedAt, end.FinishedAt = metav1.Time{}, metav1.Time{}
}

func from1970(end *corev1.ContainerStateTerminated) { end.StartedAt = metav1.Unix(0, 0) }

func saying(reason, message string) func(*corev1.ContainerStateTerminated) {
	return func(end *corev1.ContainerStateTerminated) { end.Reason, end.Message = reason, message }
}

func after(lived time.Duration) func(*corev1.ContainerStateTerminated) {
	return func(end *corev1.ContainerStateTerminated) { end.FinishedAt = metav1.NewTime(epoch.Add(lived)) }
}

var unknown = exits("main", 137, withoutTimes, saying("ContainerStatusUnknown", ""))

var forgotten = exits("main", 255, saying("Unknown", ""))

func startError(message string) edit {
	return exits("main", 128, saying("StartError", message), from1970)
}

// again moves a container on to its next instance.
func again(name string) edit {
	return status(name, func(s *corev1.ContainerStatus) { s.LastTerminationState, s.RestartCount = s.State, s.RestartCount+1 })
}

// showsOlder is the status of a container whose newest instance has been removed.
func showsOlder(name string) edit {
	return status(name, func(s *corev1.ContainerStatus) {
		s.State = s.LastTerminationState
		s.LastTerminationState = corev1.ContainerState{}
		s.ContainerID = s.State.Terminated.ContainerID
		s.RestartCount--
	})
}

func restartCount(n int32) edit {
	return status("main", func(s *corev1.ContainerStatus) { s.RestartCount = n })
}

// runtimeConnectionError is what the kubelet says of a call that containerd's death cut off.
const lostRuntime = "Error: error reading from server: EOF"

func ofMain(e model.ContainerExpect) model.Expect {
	return model.Expect{Containers: map[string]model.ContainerExpect{"main": e}}
}

var (
	neverExits = ofMain(model.ContainerExpect{Exit: &model.Exit{}})
	exits0     = ofMain(model.ContainerExpect{Exit: &model.Exit{0}})
	exits41    = ofMain(model.ContainerExpect{Exit: &model.Exit{41}})
)
