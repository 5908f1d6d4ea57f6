package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"podchurn/internal/room"
)

const chooseClass = "Pass --runtime-class NAME, or --runtime-class none for the default runtime"

func (c *session) chooseRuntimeClass(ctx context.Context) error {
	if c.plan.RuntimeClass == NoRuntimeClass {
		return nil
	}
	env := &c.result.Environment
	list, err := typed[nodev1.RuntimeClass, nodev1.RuntimeClassList](&c.clients, c.node, "runtimeclasses", "").List(ctx, metav1.ListOptions{})
	if err != nil && c.plan.RuntimeClass == "" {
		return fmt.Errorf("cannot look for a Kata RuntimeClass: %w.\n%s", err, chooseClass)
	} else if err != nil {
		// The dry run will refuse a class that does not exist.
		env.RuntimeClass = c.plan.RuntimeClass
		return nil
	}
	class, err := pickClass(list.Items, c.nodes, c.plan.RuntimeClass)
	if err != nil {
		return fmt.Errorf("%w.\n%s", err, chooseClass)
	}
	env.RuntimeClass, env.Handler = class.Name, class.Handler
	if class.Overhead != nil {
		env.Overhead = room.Of(class.Overhead.PodFixed)
	}
	return nil
}

// pickClass returns the wanted class, or else the one clear choice for Kata. nodes is nil where
// they cannot be read.
func pickClass(classes []nodev1.RuntimeClass, nodes []corev1.Node, wanted string) (*nodev1.RuntimeClass, error) {
	var all, kata, choices []string
	for i := range classes {
		class := &classes[i]
		all = append(all, class.Name)
		words := class.Name + " " + class.Handler
		if !strings.Contains(words, "kata") {
			continue
		}
		kata = append(kata, class.Name)
		if !isRemote(words) && (nodes == nil || slices.ContainsFunc(nodes, func(node corev1.Node) bool { return runs(&node, class) })) {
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

// isRemote reports, from a class's name and handler, whether each of its pods is a paid VM in a cloud.
func isRemote(words string) bool {
	return strings.Contains(words, "remote") || strings.Contains(words, "peer")
}

func runs(node *corev1.Node, class *nodev1.RuntimeClass) bool {
	if class.Scheduling != nil && !labels.SelectorFromSet(class.Scheduling.NodeSelector).Matches(labels.Set(node.Labels)) {
		return false
	}
	// Older kubelets and runtimes do not list their handlers.
	handlers := node.Status.RuntimeHandlers
	return len(handlers) == 0 || slices.ContainsFunc(handlers, func(h corev1.NodeRuntimeHandler) bool { return h.Name == class.Handler })
}
