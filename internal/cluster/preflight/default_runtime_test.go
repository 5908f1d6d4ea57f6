package preflight

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/cluster/kubetest"
)

func TestAgentStartsOnlyWhereItsRuntimeIsNoVM(t *testing.T) {
	const reportsKernel = `{"metadata":{"name":"p"},"spec":{"nodeName":"n","containers":[{}]},` +
		`"status":{"phase":"Succeeded","containerStatuses":[{"state":{"terminated":{"message":%q}}}]}}`
	for name, test := range map[string]struct {
		// kernel is what a pod reports, injected the class that a webhook gives it, and running the node's other pods.
		kernel, injected, running string
		// refusal is empty where the agent's pod must be created.
		refusal string
	}{
		"runc":                                {kernel: "kernel=6.1 boot=host"},
		"Kata is the default":                 {kernel: "kernel=6.12 boot=guest", refusal: "would start in a VM"},
		"a guest with the host's version":     {kernel: "kernel=6.1 boot=guest", refusal: "would start in a VM"},
		"no answer":                           {refusal: "did not report its kernel"},
		"a webhook, beside kube-proxy":        {injected: `"runtimeClassName":"kata"`, running: `{"spec":{"hostNetwork":true}}`},
		"a webhook, with no host network pod": {injected: `"runtimeClassName":"kata"`, running: `{"spec":{}}`, refusal: "Exempt pods"},
	} {
		t.Run(name, func(t *testing.T) {
			var createdAgent atomic.Bool
			namespace := kubetest.Handle(t, func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				switch {
				case r.Method == http.MethodPost && bytes.Contains(body, []byte("podchurn-agent")):
					createdAgent.Store(true)
					w.WriteHeader(http.StatusForbidden)
				case r.Method == http.MethodPost:
					fmt.Fprintf(w, `{"kind":"Pod","apiVersion":"v1","metadata":{"name":"p"},"spec":{%s}}`, test.injected)
				case r.Method == http.MethodDelete || strings.HasSuffix(r.URL.Path, "/log"):
					w.WriteHeader(http.StatusForbidden)
				case r.URL.Path == "/api/v1/pods":
					fmt.Fprint(w, `{"kind":"PodList","apiVersion":"v1","items":[`+test.running+"]}")
				default:
					fmt.Fprintf(w, `{"kind":"PodList","apiVersion":"v1","items":[`+reportsKernel+"]}", test.kernel)
				}
			})
			node := readyNode("n")
			node.Status.NodeInfo = corev1.NodeSystemInfo{KernelVersion: "6.1", BootID: "host"}
			c := newAgents(namespace)
			c.nodes = []corev1.Node{node}
			c.chosen = []string{"n"}
			c.result.Agent = c.pod("n")

			_, err := c.Start(t.Context())
			if createdAgent.Load() != (test.refusal == "") || !strings.Contains(fmt.Sprint(err), test.refusal) {
				t.Errorf("the agent was created: %t; the error: %v", createdAgent.Load(), err)
			}
		})
	}
}
