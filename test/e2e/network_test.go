package e2e

import (
	"fmt"
	"testing"
)

// The peer is on one of the nodes, so one of the two pods must cross to the other.
func TestPodsReachEachOtherAcrossNodes(t *testing.T) {
	withSecondNode(t)
	const fromNode = `---
name: from-%[1]s
pod:
  nodeSelector: {kubernetes.io/hostname: %[1]s}
  containers: [{name: main, command: [sleep, "600"]}]
expect:
  containers: {main: {exit: never}}
  actions: [{container: main, exec: [sh, -c, "timeout 5 wget -q -Y off -O - '$(peerURL)'"], want: $(peerName), within: 10s}]
`
	scenarios := writeFile(t, fmt.Sprintf(fromNode, "local-node")+fmt.Sprintf(fromNode, "local-node-2"))
	newRun(t).start("check --scenario-file", scenarios).exits(0).leftNothing().says("2 passed and 0 skipped")
}
