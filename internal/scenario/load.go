package scenario

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/version"

	"podchurn/internal/input"
	"podchurn/internal/model"
)

// maxNameLength leaves room in a pod's name for the run id and a number.
const maxNameLength = 40

// load decodes and checks one document. It returns the sidecar form too, where one is asked for.
func load(document input.Value) ([]*Scenario, error) {
	if kind, ok := document.Get("kind").Text(); ok {
		return nil, document.Errorf("this is a %s manifest, not a scenario; pass it with --pod-template", kind)
	}
	var format int
	if err := input.Decode(document.Get("version"), &format); err != nil {
		return nil, err
	}
	if format > FormatVersion {
		return nil, document.Get("version").Errorf("format %d is newer than this podchurn reads (%d); upgrade podchurn", format, FormatVersion)
	}
	s := &Scenario{}
	if err := input.Decode(document, s); err != nil {
		return nil, err
	}
	for _, check := range []func(input.Value) error{s.checkMetadata, s.checkDelete, s.checkTiming, s.checkExpect, s.checkActions} {
		if err := check(document); err != nil {
			return nil, err
		}
	}
	if !s.AlsoAsSidecar {
		return []*Scenario{s}, nil
	}
	s.AlsoAsSidecar = false
	return []*Scenario{s, s.asSidecar()}, nil
}

func (s *Scenario) checkMetadata(document input.Value) error {
	longest := maxNameLength
	if s.AlsoAsSidecar {
		longest -= len(sidecarSuffix)
	}
	if len(validation.IsDNS1123Label(s.Name)) > 0 || len(s.Name) > longest {
		return document.Nearest("name").Errorf("a scenario needs a name of 1 to %d lower-case letters, digits and inner dashes", longest)
	}
	if s.Group != "" && len(validation.IsDNS1123Label(s.Group)) > 0 {
		return document.Get("group").Errorf("use lower-case letters, digits and inner dashes")
	}
	if _, err := version.ParseGeneric(s.MinKubelet); s.MinKubelet != "" && err != nil {
		return document.Get("minKubelet").Errorf(`%q is not a version such as "1.29"`, s.MinKubelet)
	}
	if len(s.Pod.Containers) == 0 || s.anyContainer(func(c *corev1.Container) bool { return c.Name == "" }) {
		return document.Nearest("pod", "containers").Errorf("pod.containers needs at least one container, and each needs a name")
	}
	for key, objects := range map[string]map[string]Data{"configMaps": s.ConfigMaps, "secrets": s.Secrets} {
		for name := range objects {
			if len(validation.IsDNS1123Label(name)) > 0 {
				return document.Nearest(key, name).Errorf("use lower-case letters, digits and inner dashes")
			}
		}
	}
	if s.AlsoAsSidecar && len(Containers(&s.Pod)) != 1 {
		return document.Get("alsoAsSidecar").Errorf("only a pod of one container has a sidecar form")
	}
	return nil
}

func (s *Scenario) checkDelete(document input.Value) error {
	if !(s.Delete.Keep >= 0 && s.Delete.Keep <= 1) {
		return document.Get("delete", "keep").Errorf("give a share from 0 to 1")
	}
	checkGrace := func(grace *int64, path ...string) error {
		if grace != nil && *grace < 1 {
			const message = "a grace period must be at least 1 second: 0 is a forced delete, which hides what the runtime does"
			return document.Nearest(path...).Errorf(message)
		}
		return nil
	}
	return cmp.Or(
		checkGrace(s.Delete.GraceSeconds, "delete", "graceSeconds"),
		checkGrace(s.Delete.EarlyGraceSeconds, "delete", "earlyGraceSeconds"),
		checkGrace(s.Pod.TerminationGracePeriodSeconds, "pod", "terminationGracePeriodSeconds"),
	)
}

func (s *Scenario) containerNames() []string {
	var names []string
	for _, c := range Containers(&s.Pod) {
		names = append(names, c.Name)
	}
	return names
}

func (s *Scenario) checkExpect(document input.Value) error {
	e := &s.Expect
	if !slices.Contains([]corev1.PodPhase{"", corev1.PodRunning, corev1.PodSucceeded, corev1.PodFailed}, e.Phase) {
		return document.Get("expect", "phase").Errorf("use Running, Succeeded or Failed")
	}
	if e.Within > 0 && e.Within <= e.Observe {
		return document.Get("expect", "within").Errorf("within must be longer than observe (%s)", e.Observe)
	}
	for _, name := range slices.Sorted(maps.Keys(e.Containers)) {
		c := e.Containers[name]
		place := document.Nearest("expect", "containers", name)
		if !slices.Contains(s.containerNames(), name) {
			return place.Errorf("the pod has no such container (it has: %s)", strings.Join(s.containerNames(), ", "))
		}
		if err := model.CheckReport(c.Report); err != nil {
			return place.Errorf("%w", err)
		}
		if err := s.checkContainerExpect(name, &c, place); err != nil {
			return err
		}
	}
	return nil
}

func (s *Scenario) checkContainerExpect(name string, c *model.ContainerExpect, place input.Value) error {
	if restarts := c.Restarts; restarts != nil {
		isInverted := restarts.Max != nil && *restarts.Max < restarts.Min
		if restarts.Min < 0 || isInverted {
			return place.Get("restarts").Errorf("min must be from 0 to max")
		}
	}
	if ready := c.Ready; ready != nil {
		expectsReady := ready.Becomes || ready.NotBefore > 0 || ready.DropsOnShutdown
		if ready.Never == expectsReady {
			return place.Get("ready").Errorf("say either never: true, or any of becomes, notBefore and dropsOnShutdown")
		}
	}
	if c.FailsToStart && (c.Exit != nil || c.Report != "" || c.Ready != nil || c.MayNotStart) {
		return place.Get("failsToStart").Errorf("a container that never runs has no exit, report, ready or mayNotStart; remove that")
	}
	refinesExit := c.ExitOnTerm != nil || c.ExitOnFailedCheck != nil || c.ExitOnFailedShutdown != nil || c.Reason != ""
	if refinesExit && c.Exit == nil && c.Report == "" {
		return place.Errorf("add exit, with the container's own code or never")
	}
	if c.MayBeKilled && (c.ExitOnTerm == nil || c.ExitOnFailedShutdown != nil) {
		return place.Get("mayBeKilled").Errorf("it makes exitOnTerm optional, so it needs that, and no exitOnFailedShutdown")
	}
	hasProbe := s.anyContainer(func(own *corev1.Container) bool { return own.Name == name && own.ReadinessProbe != nil })
	passesProbe := hasProbe && c.Ready != nil && c.Ready.Becomes
	if c.ExitOnFailedShutdown != nil && !passesProbe {
		return place.Errorf("exitOnFailedShutdown counts only after a readiness probe has passed; add one, and ready: {becomes: true}")
	}
	return nil
}

const sidecarSuffix = "-sidecar"

// asSidecar turns the one container into a sidecar, beside a regular container that exits on SIGTERM.
func (s *Scenario) asSidecar() *Scenario {
	const companion, companionExit = "companion", 44
	derived := *s
	derived.Name += sidecarSuffix
	derived.Description += " (on a sidecar)"
	derived.Pod = *s.Pod.DeepCopy()
	side := derived.Pod.Containers[0]
	side.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	derived.Pod.InitContainers = []corev1.Container{side}
	derived.Pod.Containers = []corev1.Container{{
		Name:    companion,
		Command: []string{"sh", "-c", "trap 'exit 44' TERM; sleep 2147483647 & wait"},
	}}
	derived.Expect.Containers = map[string]model.ContainerExpect{
		// A sidecar holds the regular containers back until its startup probe passes.
		companion: {Exit: &model.Exit{}, ExitOnTerm: new(int32(companionExit)), MayNotStart: side.StartupProbe != nil},
	}
	maps.Copy(derived.Expect.Containers, s.Expect.Containers)
	return &derived
}
