package scenario

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podchurn/internal/model"
)

//go:embed background/*.sh
var backgroundScripts embed.FS

// The containers of a background pod. Only the first is always there.
const (
	MainContainer      = "main"
	RestartedContainer = "restarted"
	LoggerContainer    = "logger"
	loadContainer      = "load"
)

const (
	// RestartExitCode is what RestartedContainer exits with when RestartCommand is run in MainContainer.
	RestartExitCode = 42
	// LogLineLength is that of each line of LoggerContainer, with its line break.
	LogLineLength   = 1000
	failedCheckCode = 70
	// chunkMiB is how much the load scripts check at a time.
	chunkMiB = 4
	ioChunks = 8
)

// RestartCommand makes RestartedContainer exit. An exec in that container itself would die with it.
var RestartCommand = []string{"sh", "-c", "until [ -p /wear/restart ]; do sleep 1; done; echo >/wear/restart"}

// defaultLoadLimits hold for a load whose run sets none. runtime-rs sizes its VM by them, so the memory is enough to boot one.
var defaultLoadLimits = corev1.ResourceList{
	corev1.ResourceCPU:    resource.MustParse("200m"),
	corev1.ResourceMemory: resource.MustParse("512Mi"),
}

// BackgroundOptions say what the background pods do beside staying up.
type BackgroundOptions struct {
	Wear map[model.WearAction]float64
	Load model.BackgroundLoad
	// Limits are those of --limits.
	Limits corev1.ResourceList
}

// Background returns the scenario of a pod that stays beside the pods of another, on the same nodes. Its
// probe shows a guest that hangs, with thresholds high enough that a busy node does not fail it.
func Background(beside *Scenario, o BackgroundOptions) *Scenario {
	const port = 8080
	s := &Scenario{Name: model.BackgroundScenario, Pod: corev1.PodSpec{
		Containers: []corev1.Container{{
			Name:    MainContainer,
			Command: []string{"sh", "-c", "mkdir /tmp/www && echo ok >/tmp/www/up && exec httpd -f -h /tmp/www -p " + strconv.Itoa(port)},
			ReadinessProbe: &corev1.Probe{
				ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/up", Port: intstr.FromInt32(port)}},
				PeriodSeconds: 5, TimeoutSeconds: 5, FailureThreshold: 4,
			},
		}},
	}}
	s.copyPlacement(beside)
	s.Expect.Containers = map[string]model.ContainerExpect{MainContainer: {Exit: &model.Exit{}, Ready: &model.Readiness{Becomes: true}}}
	if o.Wear[model.WearRestart] > 0 {
		s.addRestarted()
	}
	if o.Wear[model.WearLogs] > 0 {
		s.addContainer(scriptContainer(LoggerContainer, "logger"), model.ContainerExpect{Exit: &model.Exit{}})
	}
	if o.Load != "" {
		s.addLoad(o.Load, WithMissing(o.Limits, defaultLoadLimits))
	}
	return s
}

func scriptContainer(name, script string, args ...string) corev1.Container {
	text, _ := backgroundScripts.ReadFile("background/" + script + ".sh") // They are embedded.
	return corev1.Container{Name: name, Command: append([]string{"sh", "-c", string(text), script}, args...)}
}

func (s *Scenario) addContainer(c corev1.Container, expect model.ContainerExpect) {
	s.Pod.Containers = append(s.Pod.Containers, c)
	s.Expect.Containers[c.Name] = expect
}

// addEmptyDir returns the mount of a new volume, at /NAME.
func (s *Scenario) addEmptyDir(name string, medium corev1.StorageMedium) []corev1.VolumeMount {
	source := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: medium}}
	s.Pod.Volumes = append(s.Pod.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	return []corev1.VolumeMount{{Name: name, MountPath: "/" + name}}
}

func (s *Scenario) addRestarted() {
	s.Pod.RestartPolicy = corev1.RestartPolicyOnFailure
	// A FIFO needs a file system inside the guest.
	mounts := s.addEmptyDir("wear", corev1.StorageMediumMemory)
	s.Pod.Containers[0].VolumeMounts = mounts
	c := scriptContainer(RestartedContainer, "restarted", strconv.Itoa(RestartExitCode))
	c.VolumeMounts = mounts
	// With MayNotStart, the pod is up before this container's first exit.
	s.addContainer(c, model.ContainerExpect{Exit: &model.Exit{RestartExitCode}, Restarts: &model.Restarts{}, MayNotStart: true})
}

func (s *Scenario) addLoad(load model.BackgroundLoad, limits corev1.ResourceList) {
	var c corev1.Container
	switch load {
	case model.CPULoad:
		sum := fmt.Sprintf("%x", sha256.Sum256(make([]byte, chunkMiB<<20)))
		c = scriptContainer(loadContainer, "cpu", strconv.Itoa(chunkMiB), sum)
	case model.MemoryLoad:
		// A guest's tmpfs is half of its memory, and the kernel and kata-agent need some of the rest.
		chunks := max(limits.Memory().Value()/3/(chunkMiB<<20), 1)
		c = scriptContainer(loadContainer, "data", strconv.Itoa(chunkMiB), strconv.FormatInt(chunks, 10))
		c.VolumeMounts = s.addEmptyDir("data", corev1.StorageMediumMemory)
	case model.IOLoad:
		c = scriptContainer(loadContainer, "data", strconv.Itoa(chunkMiB), strconv.Itoa(ioChunks))
		c.VolumeMounts = s.addEmptyDir("data", corev1.StorageMediumDefault)
	}
	if c.VolumeMounts != nil {
		c.WorkingDir = c.VolumeMounts[0].MountPath
	}
	// It uses its limits, so the scheduler must count them.
	c.Resources = corev1.ResourceRequirements{Requests: limits, Limits: limits}
	s.addContainer(c, model.ContainerExpect{Exit: &model.Exit{}, ExitOnFailedCheck: new(int32(failedCheckCode))})
}

// copyPlacement lets the pod be scheduled on the nodes of another, and pull from its registry.
func (s *Scenario) copyPlacement(other *Scenario) {
	s.Pod.NodeSelector = other.Pod.NodeSelector
	s.Pod.Tolerations = other.Pod.Tolerations
	s.Pod.ImagePullSecrets = other.Pod.ImagePullSecrets
	if affinity := other.Pod.Affinity; affinity != nil {
		s.Pod.Affinity = &corev1.Affinity{NodeAffinity: affinity.NodeAffinity}
	}
}
