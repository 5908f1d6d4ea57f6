package e2e

import (
	"context"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"podchurn/internal/agent"
	"podchurn/internal/model"
)

const (
	containerdBundle = "/run/containerd/io.containerd.runtime.v2.task/k8s.io/${OWN}"
	containerdConfig = `{"ociVersion":"1.0.2","process":{"env":["A=\"io.kubernetes.cri.sandbox-uid\":\"bad\""]},` +
		`"annotations":{"io.kubernetes.cri.sandbox-id":"${ID}","io.kubernetes.cri.sandbox-name":"web","io.kubernetes.cri.sandbox-uid":"${UID}"},` +
		`"linux":{"namespaces":[{"type":"pid"},{"type":"network","path":"/var/run/netns/cni-${NETNS}"}]}}`
	containerdSocket = "/run/containerd/containerd.sock/k8s.io"
	goShim           = "/opt/kata/bin/containerd-shim-kata-v2 -namespace k8s.io -address /run/containerd/containerd.sock" +
		" -publish-binary /usr/bin/containerd -id ${ID}"
	rustShim = "/opt/kata/runtime-rs/bin/containerd-shim-kata-v2 -id ${ID} -namespace k8s.io -address /run/containerd/containerd.sock" +
		" -publish-binary /usr/bin/containerd run"
	shared   = "/run/kata-containers/shared/sandboxes/${ID}"
	podSlice = "/sys/fs/cgroup/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod${UID_}.slice"

	crioBundle = "/run/containers/storage/overlay-containers/${OWN}/userdata"
	crioConfig = `{
	"annotations": {
		"io.kubernetes.cri-o.Labels": "{\"io.kubernetes.pod.uid\":\"bad\"}",
		"io.kubernetes.cri-o.SandboxID": "${ID}",
		"io.kubernetes.pod.uid": "${UID}"
	},
	"linux": {"namespaces": [{"type": "network", "path": "/var/run/netns/${NETNS}"}]}
}`
)

// kata331 is as seen on a real node: the Go shim, QEMU, containerd 1.6 and cgroups v1. Its cgroups are
// real ones, in the cluster's own part of the tree.
func kata331(cgroups string) layout {
	return layout{bundle: containerdBundle, config: containerdConfig, socketPrefix: containerdSocket, resources: []planned{
		{model.Shim, goShim},
		{model.Hypervisor, "/opt/kata/bin/qemu-system-x86_64 -name sandbox-${ID} -machine q35"},
		{model.Virtiofsd, "/opt/kata/libexec/virtiofsd --syslog --cache=auto --shared-dir=" + shared + "/shared --fd=3"},
		{model.Virtiofsd, "/opt/kata/libexec/virtiofsd --syslog --cache=auto --shared-dir=" + shared + "/shared --fd=3"},
		{model.Folder, "/run/vc/sbs/${ID}"},
		{model.Folder, "/run/vc/vm/${ID}"},
		{model.Folder, shared},
		{model.Mount, shared + "/shared"},
		{model.Mount, shared + "/mounts/${CID}/rootfs"},
		{model.Socket, "/run/containerd/s/${HASH}"},
		{model.NetNS, "/run/netns/cni-${NETNS}"},
		{model.Address, "/var/lib/cni/results/bridge-${ID}-eth0"},
		{model.Cgroup, cgroups + "/${CLUSTER}/kata_overhead/${ID}"},
		{model.Cgroup, cgroups + "/${CLUSTER}/stand-in/kubepods/burstable/pod${UID}"},
		{model.Cgroup, cgroups + "/${CLUSTER}/stand-in/kubepods/burstable/pod${UID}/kata_${ID}"},
	}}
}

// otherLayouts are written from the sources of Kata 4.1, CRI-O and containerd 2.2. All have cgroups v2.
var otherLayouts = map[string]layout{
	"the Go shim with Cloud Hypervisor": {bundle: containerdBundle, config: containerdConfig, socketPrefix: containerdSocket, resources: []planned{
		{model.Shim, goShim},
		{model.Hypervisor, "/opt/kata/bin/cloud-hypervisor --api-socket /run/vc/vm/${ID}/clh-api.sock"},
		{model.Folder, "/run/vc/vm/${ID}"},
		{model.Address, "/var/lib/cni/networks/dual/fd00::${NETNS}"},
		{model.Cgroup, "/sys/fs/cgroup/kata_overhead/${ID}"},
		{model.Cgroup, podSlice},
		{model.Cgroup, podSlice + "/cri-containerd-${ID}.scope"},
	}},
	"the Go shim with a jailed Firecracker, on k3s": {
		bundle: "/run/k3s/containerd/io.containerd.runtime.v2.task/k8s.io/${OWN}", config: containerdConfig,
		socketPrefix: "/run/k3s/containerd/containerd.sock/k8s.io",
		resources: []planned{
			{model.Shim, strings.Replace(goShim, "/run/", "/run/k3s/", 1)},
			{model.Hypervisor, "/firecracker --id ${HALF} --config-file /fcConfig.json"},
			{model.Folder, "/run/vc/firecracker/${HALF}"},
			{model.Mount, "/run/vc/firecracker/${HALF}/root"},
			{model.Socket, "/run/containerd/s/${HASH}"},
		},
	},
	"runtime-rs with Dragonball": {bundle: containerdBundle, config: containerdConfig, socketPrefix: containerdSocket, resources: []planned{
		{model.Shim, rustShim},
		{model.Folder, "/run/kata/${ID}"},
		{model.Socket, "/run/containerd/s/${CAPS}"},
		{model.Cgroup, "/sys/fs/cgroup/kata_overhead/kubepods/burstable/pod${UID}"},
		{model.Cgroup, "/sys/fs/cgroup/kata_overhead/kubepods/burstable/pod${UID}/${ID}"},
	}},
	"runtime-rs with Cloud Hypervisor": {bundle: containerdBundle, config: containerdConfig, socketPrefix: containerdSocket, resources: []planned{
		{model.Shim, rustShim},
		{model.Hypervisor, "/opt/kata/bin/cloud-hypervisor --api-socket /run/kata/${ID}/ch-api.sock"},
		{model.Virtiofsd, "/opt/kata/libexec/virtiofsd --socket-path /run/kata/${ID}/root/virtiofsd.sock --shared-dir " + shared + "/ro"},
		{model.Folder, "/run/kata/${ID}"},
		{model.Folder, shared},
		{model.Mount, shared + "/ro"},
	}},
	"CRI-O with Kata, on OpenShift": {bundle: crioBundle, config: crioConfig, socketPrefix: "default", resources: []planned{
		{model.Shim, "/usr/bin/containerd-shim-kata-v2 -namespace default -publish-binary /usr/bin/crio -id ${ID}"},
		{model.Hypervisor, "/usr/libexec/qemu-kvm -name sandbox-${ID}"},
		{model.Socket, "/run/containerd/s/${HASH}"},
		{model.NetNS, "/run/netns/${NETNS}"},
		{model.Cgroup, podSlice},
		{model.Cgroup, podSlice + "/crio-${ID}.scope"},
	}},
	"CRI-O with runc": {bundle: crioBundle, config: crioConfig, resources: []planned{
		{model.Conmon, "/usr/bin/conmon -b /run/containers/storage/overlay-containers/${CID}/userdata -c ${CID} -u ${CID}"},
		{model.NetNS, "/run/netns/${NETNS}"},
		{model.Cgroup, podSlice},
		{model.Folder, "/var/lib/cni/results/cni-loopback-${ID}-lo"},
		{model.Cgroup, podSlice + "/crio-conmon-${CID}.scope"},
	}},
}

// wantSeen checks that a new census gives the pod exactly what is there of it.
func (s *standIn) wantSeen(when string) {
	s.t.Helper()
	s.look()
	seen := slices.DeleteFunc(slices.Collect(maps.Keys(s.held)), func(r model.Resource) bool { return r.Pod != s.Pod })
	byName := cmpopts.SortSlices(func(a, b model.Resource) int { return strings.Compare(a.String(), b.String()) })
	if diff := cmp.Diff(s.there, seen, byName, cmpopts.EquateEmpty()); diff != "" {
		s.t.Errorf("%s (-there +seen):\n%s", when, diff)
	}
}

// injectFault must end the sandbox's processes of that kind.
func (s *standIn) injectFault(fault model.Fault) {
	s.t.Helper()
	isVictim := func(r model.Resource) bool { return r.Kind == model.FaultTargets[fault] }
	want := slices.DeleteFunc(slices.Clone(s.there), func(r model.Resource) bool { return !isVictim(r) })
	done := agent.Fleet{"local-node": s.node}.Inject(s.t.Context(), "local-node", s.Pod, fault)
	if !slices.Equal(done.Killed, want) || done.Error != "" || len(want) > 0 && !slices.Equal(done.Containers, []string{s.container}) {
		s.t.Fatalf("%s did %+v, where %v were due", fault, done, want)
	}
	for _, r := range want {
		await(s.t, "the victim is dead", func(context.Context) bool {
			return onNode(s.t, `cat "/proc/$1/cmdline" || true`, strconv.Itoa(r.PID)) == ""
		})
	}
	s.there = slices.DeleteFunc(s.there, isVictim)
}

func isBundle(r model.Resource) bool {
	return strings.Contains(r.Path, "io.containerd.runtime.v2.task")
}

func TestCensusOfAKataNode(t *testing.T) {
	t.Parallel()
	o := newObserver(t, false)
	kata := kata331(onNode(t, `ls -d /sys/fs/cgroup/memory 2>/dev/null || echo /sys/fs/cgroup`))
	drained := o.layOut(kata)
	killed := o.layOut(kata)
	bystander := o.layOut(kata)
	for _, s := range []*standIn{drained, killed, bystander} {
		s.wantSeen("while it runs")
	}

	// This is what real Kata leaves of every pod.
	drained.remove(func(r model.Resource) bool {
		return r.Kind != model.Socket && !strings.Contains(r.Path, "kata_overhead")
	})
	drained.wantSeen("after the drain")
	if len(drained.there) != 2 {
		t.Errorf("left: %v", drained.there)
	}

	// containerd tidies up what is its own, and with that goes the link to the pod.
	killed.injectFault(model.KillShim)
	killed.remove(func(r model.Resource) bool { return isBundle(r) || r.Kind == model.NetNS || r.Kind == model.Address })
	killed.wantSeen("after its shim was killed")
	if done := (agent.Fleet{"local-node": o.node}).Inject(t.Context(), "local-node", killed.Pod, model.KillVM); len(done.Killed) > 0 {
		t.Errorf("with no config to prove whose it is, %v was killed", done.Killed)
	}
	killed.wantSeen("after a kill that had no proof")
	bystander.wantSeen("beside all that")

	bystander.injectFault(model.KillVirtiofsd)
	bystander.injectFault(model.KillVM)
	bystander.wantSeen("after the other two faults")
}

func TestCensusOfOtherLayouts(t *testing.T) {
	t.Parallel()
	o := newObserver(t, true)
	for name, l := range otherLayouts {
		t.Run(name, func(t *testing.T) {
			o.t = t
			s := o.layOut(l)
			s.wantSeen("while it runs")
			s.injectFault(model.KillVM)
			s.injectFault(model.KillShim)
			s.wantSeen("after its VM and its shim were killed")
			s.remove(func(model.Resource) bool { return true })
			s.wantSeen("after the drain")
		})
	}
}

func TestNamesOnTheNodeAreNeverRun(t *testing.T) {
	t.Parallel()
	o := newObserver(t, true)
	const hostile = "$(exit);`exit`;exit'\"<b>"
	s := o.layOut(layout{bundle: containerdBundle, config: containerdConfig, resources: []planned{
		{model.Shim, "/opt/" + hostile + "/containerd-shim-kata-v2 " + hostile + " == end -id ${ID}"},
		{model.Folder, "/run/vc/sbs/${ID}" + hostile + " *"},
	}})
	s.wantSeen("with a shell's syntax in its names")
	s.injectFault(model.KillShim)
}

// Its pid is then the lowest of that name, as after a restart of the real one.
func TestAPodsOwnContainerdHidesNoMount(t *testing.T) {
	skipIfShort(t)
	namespace := newNamespace(t)
	needLocalCluster(t)
	kubectl(t, "run inner -n "+namespace+" --image "+os.Getenv("E2E_IMAGE")+" --overrides", `{"spec":{"terminationGracePeriodSeconds":1}}`,
		"--", "sh", "-c", "printf containerd >/proc/self/comm; while sleep 1; do :; done")
	kubectl(t, "wait pod inner --for condition=Ready --timeout 2m -n "+namespace)
	mustRun(t, "", clusterScript(), "bounce", "containerd", "1")
	newObserver(t, true).layOut(otherLayouts["runtime-rs with Cloud Hypervisor"]).wantSeen("beside it")
}
