package cluster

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

	"podchurn/internal/model"
	"podchurn/internal/room"
)

const chooseClass = "Pass --runtime-class NAME, or --runtime-class none for the default runtime"

// chooseRuntimeClasses also keeps the pods of every class to the nodes that all of them can run on.
func (c *session) chooseRuntimeClasses(ctx context.Context) error {
	listed := sync.OnceValues(func() (*nodev1.RuntimeClassList, error) {
		return typed[nodev1.RuntimeClass, nodev1.RuntimeClassList](&c.clients, c.node, "runtimeclasses", "").List(ctx, metav1.ListOptions{})
	})
	env := &c.result.Environment
	for i, wanted := range append([]string{c.plan.RuntimeClass}, c.plan.Versus...) {
		class, err := c.findClass(wanted, listed)
		switch {
		case err != nil && i == 0:
			return fmt.Errorf("%w.\n%s", err, chooseClass)
		case err != nil:
			return fmt.Errorf("%w.\nPass --versus NAME, or --versus none for the default runtime", err)
		case i == 0:
			env.RuntimeClass, env.Handler, env.Overhead = class.Name, class.Handler, overheadOf(class)
		default:
			if err := c.result.AddVersus(model.Class{Name: wanted, Handler: class.Handler, Overhead: overheadOf(class)}); err != nil {
				return err
			}
		}
		if len(c.plan.Versus) > 0 && class.Scheduling != nil {
			pods := &c.plan.Pods
			if labels.Conflicts(pods.NodeSelector, class.Scheduling.NodeSelector) {
				return fmt.Errorf("the RuntimeClass %s needs nodes with %s, and the rest of the run nodes with %s.\nRun the classes apart, and set them side by side with podchurn compare",
					class.Name, labels.Set(class.Scheduling.NodeSelector), labels.Set(pods.NodeSelector))
			}
			pods.NodeSelector, pods.Tolerations = labels.Merge(pods.NodeSelector, class.Scheduling.NodeSelector), slices.Concat(pods.Tolerations, class.Scheduling.Tolerations)
		}
	}
	return nil
}

// findClass returns a class with no name for the default runtime.
func (c *session) findClass(wanted string, listed func() (*nodev1.RuntimeClassList, error)) (*nodev1.RuntimeClass, error) {
	if wanted == model.NoRuntimeClass {
		return &nodev1.RuntimeClass{}, nil
	}
	list, err := listed()
	switch {
	case err == nil:
		return pickClass(list.Items, c.nodes, wanted)
	case wanted == "":
		return nil, fmt.Errorf("cannot look for a Kata RuntimeClass: %w", err)
	case len(c.plan.Versus) > 0:
		c.result.notef("the classes may go to different nodes, since RuntimeClasses cannot be listed; --node-selector keeps them together")
	}
	// The dry run will refuse a class that does not exist.
	return &nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: wanted}}, nil
}

func overheadOf(class *nodev1.RuntimeClass) room.Resources {
	return room.Of(cmp.Or(class.Overhead, &nodev1.Overhead{}).PodFixed)
}

// pickClass returns the wanted class, or else the one clear choice for Kata. nodes is nil where
// they cannot be read.
func pickClass(classes []nodev1.RuntimeClass, nodes []corev1.Node, wanted string) (*nodev1.RuntimeClass, error) {
	var all, kata, choices []string
	for i := range classes {
		class := &classes[i]
		all = append(all, class.Name)
		named := model.Class{Name: class.Name, Handler: class.Handler}
		if !named.IsKata() {
			continue
		}
		kata = append(kata, class.Name)
		if !named.IsRemote() && (nodes == nil || slices.ContainsFunc(nodes, func(node corev1.Node) bool { return runs(&node, class) })) {
			choices = append(choices, class.Name)
		}
	}
	has := cmp.Or(strings.Join(all, ", "), "none at all")
	switch {
	case wanted != "" && !slices.Contains(all, wanted):
		return nil, fmt.Errorf("this cluster has no RuntimeClass %q (it has: %s)", wanted, has)
	case wanted != "":
	case len(kata) == 0:
		return nil, fmt.Errorf("this cluster has no Kata RuntimeClass (it has: %s)", has)
	case len(choices) == 0:
		return nil, fmt.Errorf("each Kata RuntimeClass here either has no node to run on, or starts cloud VMs (%s)", strings.Join(kata, ", "))
	case len(choices) == 1:
		wanted = choices[0]
	case slices.Contains(choices, "kata"):
		wanted = "kata"
	default:
		return nil, errors.New("this cluster has several Kata RuntimeClasses: " + strings.Join(choices, ", "))
	}
	return &classes[slices.Index(all, wanted)], nil
}

func runs(node *corev1.Node, class *nodev1.RuntimeClass) bool {
	if class.Scheduling != nil && !labels.SelectorFromSet(class.Scheduling.NodeSelector).Matches(labels.Set(node.Labels)) {
		return false
	}
	// Older kubelets and runtimes do not list their handlers.
	handlers := node.Status.RuntimeHandlers
	return len(handlers) == 0 || slices.ContainsFunc(handlers, func(h corev1.NodeRuntimeHandler) bool { return h.Name == class.Handler })
}
