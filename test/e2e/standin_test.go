package e2e

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	"podchurn/hack/fault"
	"podchurn/internal/agent"
	"podchurn/internal/model"
	"podchurn/internal/scenario"
)

// This file lays sandboxes out on the local node, and looks at them through a real agent.

// layout is where one runtime puts a sandbox. Its texts may hold ${ID}, its first half ${HALF}, the id ${CID}
// of its container, the pod's ${UID} (${UID_} with underscores), a random ${NETNS}, the local cluster's
// cgroup ${CLUSTER}, and the socket's ${HASH} (${CAPS} in capitals).
type layout struct {
	// bundle is the folder of the OCI config of ${OWN}, which is the sandbox or the container.
	bundle, config string
	// socketPrefix is what the shim hashes with the id.
	socketPrefix string
	resources    []planned
}

// planned is a resource that is yet to be made: a path, or a process's command line.
type planned struct {
	kind model.ResourceKind
	text string
}

// standIn is one sandbox of a layout.
type standIn struct {
	*observer
	model.Link
	container string
	// there is what has been made and not yet removed.
	there []model.Resource
}

// observer is a real agent on the local node, and all that its censuses have shown to be there.
type observer struct {
	t         *testing.T
	node      *agent.Node
	namespace string
	// root is what the agent takes for the node's root.
	root string
	held map[model.Resource]bool
}

// onNode runs a script among the node's processes and mounts.
func onNode(t *testing.T, script string, args ...string) string {
	t.Helper()
	return mustRun(t, "", clusterScript(), append([]string{"enter", "bash", "-ec", script, "bash"}, args...)...)
}

// newObserver gives the agent the node as it is, or with a cgroup tree of plain folders in place of the kernel's.
func newObserver(t *testing.T, ownCgroups bool) *observer {
	t.Helper()
	needLocalCluster(t)
	namespace := newNamespace(t)
	pod := agent.Pod("local-node", scenario.Options{Image: os.Getenv("E2E_IMAGE")}, 5*time.Minute)
	pod.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}
	pod.Name = "agent"
	manifest, err := json.Marshal(pod)
	if err != nil {
		t.Fatal(err)
	}
	apply(t, namespace, string(manifest))
	kubectl(t, "wait pod agent --for condition=Ready --timeout 2m -n "+namespace)
	o := &observer{t: t, namespace: namespace, root: "/", held: map[model.Resource]bool{}}
	if ownCgroups {
		o.root = "/run/" + namespace
		onNode(t, `mkdir -p "$1/sys/fs/cgroup/init.scope"; ln -s ../../proc ../../run ../../var "$1"`, o.root)
	}
	o.node = agent.NewNode("local-node", func(ctx context.Context, command []string) (string, error) {
		args := append([]string{"exec", "agent", "-n", namespace, "--", "env", "HOST=/host" + o.root}, command...)
		output, err := exec.CommandContext(ctx, "kubectl", args...).Output()
		return string(output), err
	})
	o.look()
	return o
}

func (o *observer) look() {
	o.t.Helper()
	c := o.node.Census(o.t.Context(), model.DuringLoad)
	if c.Error != "" {
		o.t.Fatal(c.Error)
	}
	for _, r := range c.Removed {
		delete(o.held, r)
	}
	for _, r := range c.Added {
		o.held[r] = true
	}
}

func hashOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// makers has a script for each kind that is no process. It gets the path, and the sandbox's id.
var makers = map[model.ResourceKind]string{
	model.Mount:   `mkdir -p "$1"; mount -t tmpfs tmpfs "$1"`,
	model.NetNS:   `mkdir -p "${1%/*}"; touch "$1"; unshare --net mount --bind /proc/self/ns/net "$1"`,
	model.Address: `mkdir -p "${1%/*}"; case $1 in */results/*) echo '{}' ;; *) printf '%s\r\neth0' "$2" ;; esac >"$1"`,
	model.Socket:  `mkdir -p "${1%/*}"; touch "$1"`,
	model.Folder:  `mkdir -p "$1"`,
	model.Cgroup:  `mkdir -p "$1"`,
}

// layOut makes a sandbox, and waits until the agent has seen whose it is.
func (o *observer) layOut(l layout) *standIn {
	o.t.Helper()
	uid := string(uuid.NewUUID())
	s := &standIn{observer: o, Link: model.Link{Pod: types.UID(uid), Sandbox: hashOf(uid)}, container: hashOf("container of " + uid)}
	hash := hashOf(l.socketPrefix + "/" + s.Sandbox)
	fill := strings.NewReplacer(
		"${ID}", s.Sandbox, "${HALF}", s.Sandbox[:32], "${CID}", s.container,
		"${HASH}", hash, "${CAPS}", strings.ToUpper(hash),
		"${UID}", uid, "${UID_}", strings.ReplaceAll(uid, "-", "_"),
		"${NETNS}", string(uuid.NewUUID()), "${CLUSTER}", "k8s-"+filepath.Base(os.Getenv("CLUSTER_DIR")),
	).Replace
	o.t.Cleanup(func() { s.remove(func(model.Resource) bool { return true }) })

	for _, own := range []string{s.Sandbox, s.container} {
		bundle := strings.ReplaceAll(l.bundle, "${OWN}", own)
		onNode(o.t, `mkdir -p "$1"; printf %s "$2" >"$1/config.json"`, bundle, fill(l.config))
		s.there = append(s.there, model.Resource{Kind: model.Folder, Path: bundle, Link: s.Link})
	}
	for _, p := range l.resources {
		r := model.Resource{Kind: p.kind, Path: fill(p.text), Link: s.Link}
		if script, ok := makers[r.Kind]; ok {
			onNode(o.t, script, s.placeOf(r), s.Sandbox)
		} else {
			words := append([]string{fault.StandIn + "={}", filepath.Join(os.Getenv(binVariable), "faultproxy")}, strings.Fields(r.Path)...)
			// Its pid is printed once it has its name.
			const start = `export "$1"; (exec -a "$3" "$2" "${@:4}") &>/dev/null & until [ /proc/$!/exe -ef "$2" ]; do :; done; echo $!`
			pid := onNode(o.t, start, words...)
			r.Path = words[2]
			r.PID, _ = strconv.Atoi(pid)
		}
		if strings.Contains(path.Base(p.text), "pod${UID") {
			// The pod's own cgroup is no one sandbox's.
			r.Sandbox = ""
		}
		s.there = append(s.there, r)
	}
	await(o.t, "the agent has read both configs", func(context.Context) bool {
		o.look()
		return o.held[s.there[0]] && o.held[s.there[1]]
	})
	return s
}

func (o *observer) placeOf(r model.Resource) string {
	if r.Kind == model.Cgroup {
		return path.Join(o.root, r.Path)
	}
	return r.Path
}

// remove deletes the resources for which goes is true, the newest first.
func (s *standIn) remove(goes func(model.Resource) bool) {
	s.t.Helper()
	for _, r := range slices.Backward(s.there) {
		switch {
		case !goes(r):
		case r.PID > 0:
			onNode(s.t, `kill -KILL "$1"; while grep -qs . "/proc/$1/cmdline"; do :; done`, strconv.Itoa(r.PID))
		case r.Kind == model.Cgroup:
			onNode(s.t, `rmdir "$1"`, s.placeOf(r))
		case r.Kind == model.Mount || r.Kind == model.NetNS:
			onNode(s.t, `umount "$1"; rm -d "$1"`, r.Path)
		default:
			onNode(s.t, `rm -r "$1"`, r.Path)
		}
	}
	s.there = slices.DeleteFunc(s.there, goes)
}
