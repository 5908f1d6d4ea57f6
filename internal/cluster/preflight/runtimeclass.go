package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"podchurn/internal/cluster"
	"podchurn/internal/cluster/kube"
	"podchurn/internal/hint"
	"podchurn/internal/model"
	"podchurn/internal/phrase"
	"podchurn/internal/room"
	"podchurn/internal/scenario"
)

// classFinder finds RuntimeClasses by name.
type classFinder struct {
	list func() (*nodev1.RuntimeClassList, error)
	// nodes is nil if they cannot be listed.
	nodes []corev1.Node
	// isGuessing is set once it has returned a class that it could not read.
	isGuessing bool
}

// chooseRuntimeClasses finds the class under test and the --versus classes. If there are several, it
// restricts the plan's pods to the nodes that can run them all.
func chooseRuntimeClasses(
	ctx context.Context, client *kube.Client, plan *cluster.Plan, nodes []corev1.Node, result *cluster.PreflightResult,
) error {
	finder := &classFinder{nodes: nodes}
	finder.list = sync.OnceValues(func() (*nodev1.RuntimeClassList, error) {
		return client.RuntimeClasses().List(ctx, metav1.ListOptions{})
	})
	class, err := finder.find(plan.RuntimeClass)
	if err != nil {
		return hint.Add(err, "Pass --runtime-class NAME, or --runtime-class none for the default runtime")
	}
	if plan.RuntimeClass == "" {
		// find has just used this list.
		list, _ := finder.list()
		if untested := untestedClasses(list.Items, nodes, append([]string{class.Name}, plan.Versus...)); untested != "" {
			result.Notef("this run tests %s, and not %s; --runtime-class chooses another", class.Name, untested)
		}
	}
	result.Environment.RuntimeClass = class.Name
	result.Environment.Handler = class.Handler
	result.Environment.Overhead = overheadOf(class)
	if len(plan.Versus) == 0 {
		return nil
	}

	if err := addScheduling(&plan.Pods, class); err != nil {
		return err
	}
	for _, name := range plan.Versus {
		class, err := finder.find(name)
		if err != nil {
			return hint.Add(err, "Pass --versus NAME, or --versus none for the default runtime")
		}
		if err := result.AddVersus(model.Class{Name: name, Handler: class.Handler, Overhead: overheadOf(class)}); err != nil {
			return err
		}
		if err := addScheduling(&plan.Pods, class); err != nil {
			return err
		}
	}
	if finder.isGuessing {
		result.Notef("the classes may go to different nodes, since RuntimeClasses cannot be listed; --node-selector keeps them together")
	}
	return nil
}

// addScheduling gives all pods the node selector and the tolerations of a class.
func addScheduling(pods *scenario.Options, class *nodev1.RuntimeClass) error {
	if class.Scheduling == nil {
		return nil
	}
	selector := labels.Set(class.Scheduling.NodeSelector)
	if labels.Conflicts(pods.NodeSelector, selector) {
		err := fmt.Errorf("the RuntimeClass %s needs nodes with %s, and the rest of the run nodes with %s",
			class.Name, selector, labels.Set(pods.NodeSelector))
		return hint.Add(err, "Run the classes separately, and compare the results with podchurn compare")
	}
	pods.NodeSelector = labels.Merge(pods.NodeSelector, selector)
	pods.Tolerations = slices.Concat(pods.Tolerations, class.Scheduling.Tolerations)
	return nil
}

// find returns a class with no name for the default runtime.
func (f *classFinder) find(name string) (*nodev1.RuntimeClass, error) {
	if name == model.NoRuntimeClass {
		return &nodev1.RuntimeClass{}, nil
	}
	list, err := f.list()
	if err == nil {
		return pickClass(list.Items, f.nodes, name)
	}
	if name == "" {
		return nil, fmt.Errorf("cannot look for a Kata RuntimeClass: %w", err)
	}
	// The dry run will reject a class that does not exist.
	f.isGuessing = true
	return &nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: name}}, nil
}

func overheadOf(class *nodev1.RuntimeClass) room.Resources {
	if class.Overhead == nil {
		return room.Of(nil)
	}
	return room.Of(class.Overhead.PodFixed)
}

// kataDeployDefault is the class of the shim that kata-deploy's chart has as its default, on every architecture.
const kataDeployDefault = "kata-qemu-runtime-rs"

// kataClasses names the Kata classes, and those of them that podchurn may choose by itself.
func kataClasses(classes []nodev1.RuntimeClass, nodes []corev1.Node) (kata, usable []string) {
	for i := range classes {
		class := &classes[i]
		named := model.Class{Name: class.Name, Handler: class.Handler}
		if !named.IsKata() {
			continue
		}
		kata = append(kata, class.Name)
		hasNode := nodes == nil || slices.ContainsFunc(nodes, func(node corev1.Node) bool { return supportsClass(&node, class) })
		if hasNode && !named.IsRemote() {
			usable = append(usable, class.Name)
		}
	}
	return kata, usable
}

// untestedClasses lists the other classes that podchurn could have chosen.
func untestedClasses(classes []nodev1.RuntimeClass, nodes []corev1.Node, tested []string) string {
	_, usable := kataClasses(classes, nodes)
	untested := slices.DeleteFunc(usable, func(name string) bool { return slices.Contains(tested, name) })
	return phrase.Few(untested, 4)
}

// pickClass returns the wanted class or, if wanted is empty, the one clear choice for Kata.
func pickClass(classes []nodev1.RuntimeClass, nodes []corev1.Node, wanted string) (*nodev1.RuntimeClass, error) {
	var all []string
	for i := range classes {
		all = append(all, classes[i].Name)
	}
	kata, usable := kataClasses(classes, nodes)
	existing := cmp.Or(strings.Join(all, ", "), "none at all")
	switch {
	case wanted != "" && !slices.Contains(all, wanted):
		return nil, fmt.Errorf("this cluster has no RuntimeClass %q (it has: %s)", wanted, existing)
	case wanted != "":
	case len(kata) == 0:
		return nil, fmt.Errorf("this cluster has no Kata RuntimeClass (it has: %s)", existing)
	case len(usable) == 0:
		return nil, fmt.Errorf("each Kata RuntimeClass here either has no node to run on, or starts cloud VMs (%s)", strings.Join(kata, ", "))
	case len(usable) == 1:
		wanted = usable[0]
	case slices.Contains(usable, "kata"):
		wanted = "kata"
	case slices.Contains(usable, kataDeployDefault):
		wanted = kataDeployDefault
	default:
		return nil, errors.New("this cluster has several Kata RuntimeClasses: " + strings.Join(usable, ", "))
	}
	return &classes[slices.Index(all, wanted)], nil
}

func supportsClass(node *corev1.Node, class *nodev1.RuntimeClass) bool {
	if class.Scheduling != nil && !labels.SelectorFromSet(class.Scheduling.NodeSelector).Matches(labels.Set(node.Labels)) {
		return false
	}
	// Older kubelets and runtimes do not list their handlers.
	handlers := node.Status.RuntimeHandlers
	return len(handlers) == 0 || slices.ContainsFunc(handlers, func(h corev1.NodeRuntimeHandler) bool { return h.Name == class.Handler })
}
