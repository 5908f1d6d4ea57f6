package preflight

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"podchurn/internal/cluster"
	"podchurn/internal/cluster/kubetest"
)

func TestPickClass(t *testing.T) {
	const noneUsable = "each Kata RuntimeClass here either has no node to run on, or starts cloud VMs"
	kataNode := corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"kata": "true"}}}
	qemuNode := *kataNode.DeepCopy()
	qemuNode.Status.RuntimeHandlers = []corev1.NodeRuntimeHandler{{Name: "runc"}, {Name: "kata-qemu"}}
	for _, test := range []struct {
		classes, wanted, want string
		node                  corev1.Node
	}{
		{classes: "gvisor kata-vm-isolation", node: kataNode, want: "kata-vm-isolation"},
		{classes: "kata kata-remote kata-nvidia-gpu", node: kataNode, want: "kata"},
		{classes: "kata-clh kata-qemu", node: qemuNode, want: "kata-qemu"},
		{classes: "kata-clh kata-qemu kata-qemu-runtime-rs", node: kataNode, want: "kata-qemu-runtime-rs"},
		{classes: "kata-remote", wanted: "kata-remote", want: "kata-remote"},
		{classes: "kata-clh kata-qemu", node: kataNode, want: "this cluster has several Kata RuntimeClasses: kata-clh, kata-qemu"},
		{classes: "gvisor", node: kataNode, want: "this cluster has no Kata RuntimeClass (it has: gvisor)"},
		{classes: "kata-remote", node: kataNode, want: noneUsable + " (kata-remote)"},
		{classes: "kata-qemu", want: noneUsable + " (kata-qemu)"},
	} {
		var classes []nodev1.RuntimeClass
		for name := range strings.FieldsSeq(test.classes) {
			classes = append(classes, nodev1.RuntimeClass{
				ObjectMeta: metav1.ObjectMeta{Name: name}, Handler: name, Scheduling: &nodev1.Scheduling{NodeSelector: kataNode.Labels},
			})
		}
		class, err := pickClass(classes, []corev1.Node{test.node}, test.wanted)
		if err != nil && err.Error() != test.want || err == nil && class.Name != test.want {
			t.Errorf("of %s: %v, %v; want %s", test.classes, class, err, test.want)
		}
	}
}

func TestClassesShareTheirNodes(t *testing.T) {
	class := func(name, selector string) string {
		const format = `{"metadata":{"name":%q},"handler":%[1]q,"scheduling":{"nodeSelector":{%s},"tolerations":[{"key":%[1]q}]}}`
		return fmt.Sprintf(format, name, selector)
	}
	items := class("kata", `"kata":"true"`) + "," + class("clh", `"clh":"true"`) + "," + class("elsewhere", `"kata":"false"`)
	client := kubetest.Serve(t, map[string]string{
		"GET /apis/node.k8s.io/v1/runtimeclasses": `{"kind":"RuntimeClassList","apiVersion":"node.k8s.io/v1","items":[` + items + "]}",
	}).Client
	for versus, want := range map[string]string{"none": "kata=true", "clh": "clh=true,kata=true", "elsewhere": "needs nodes with kata=false"} {
		plan := &cluster.Plan{Versus: []string{versus}}
		err := chooseRuntimeClasses(t.Context(), client, plan, nil, cluster.NewPreflightResult(nil))
		if err != nil {
			if !strings.Contains(err.Error(), want) {
				t.Errorf("%s: %v", versus, err)
			}
			continue
		}
		if labels.Set(plan.Pods.NodeSelector).String() != want || plan.Pods.Tolerations[0].Key != "kata" {
			t.Errorf("%s: %+v", versus, plan.Pods)
		}
	}
}

func TestUntestedKataClassesAreNamed(t *testing.T) {
	var classes []nodev1.RuntimeClass
	for _, name := range []string{"gvisor", "kata", "kata-clh", "kata-qemu", "kata-remote"} {
		classes = append(classes, nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Handler: name})
	}
	if got := untestedClasses(classes, nil, []string{"kata"}); got != "kata-clh, kata-qemu" {
		t.Errorf("got %q", got)
	}
	if got := untestedClasses(classes[:2], nil, []string{"kata"}); got != "" {
		t.Errorf("with one Kata class, got %q", got)
	}
}
