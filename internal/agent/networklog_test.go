package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"podchurn/internal/model"
)

const earlyNamespace = "abcc0865-f634-40ad-b8b7-7a3b6f78ce7c"

var podNetworkMessage = fmt.Sprintf("Got pod network &{Name:one Namespace:default ID:%s UID:%s NetNS:/var/run/netns/%s Networks:[] Aliases:map[]}",
	ourSandbox, ourPod, earlyNamespace)

func crioLine(level, message string) string {
	return fmt.Sprintf(`time="2026-01-01T00:00:00.1Z" level=%s msg=%q`, level, message)
}

// killedCRIO is a node whose CRI-O set up a sandbox's network after the baseline, and wrote no config.json.
func killedCRIO(t *testing.T) (*tree, *Node) {
	t.Helper()
	n := newTree(t)
	n.addProcess(5, "crio")
	n.watch()
	agent := n.agent()
	census(t, agent, model.BeforeLoad)
	n.write("var/lib/cni/networks/local/10.88.0.15", ourSandbox)
	n.addMount("net:[1]", "/run/netns/"+earlyNamespace)
	n.addMount("ipc:[2]", "/run/ipcns/"+earlyNamespace)
	return n, agent
}

func TestLogOfCRIOLinksASandboxWithNoConfig(t *testing.T) {
	inFile := func(line string) func(*tree) {
		return func(n *tree) { n.write("proc/5/fd/2", line+"\n") }
	}
	asJSON := func(n *tree, fields map[string]string) string {
		text, err := json.Marshal(fields)
		n.must(err)
		return string(text) + "\n"
	}
	const all = "1 mount, 1 network namespace, 1 address"
	for _, test := range []struct {
		name, want string
		prepare    func(*tree)
	}{
		{name: "in its log file", want: all, prepare: inFile(crioLine("info", podNetworkMessage))},
		{name: "in JSON", want: all, prepare: func(n *tree) {
			n.write("proc/5/fd/2", asJSON(n, map[string]string{"level": "info", "msg": podNetworkMessage}))
		}},
		{name: "in the journal", want: all, prepare: func(n *tree) {
			n.write("journal", asJSON(n, map[string]string{"PRIORITY": "6", "MESSAGE": crioLine("info", podNetworkMessage)}))
			n.prelude = `timeout() { cat journal; }; `
		}},
		{name: "before it had an address", want: "1 mount, 1 network namespace", prepare: func(n *tree) {
			n.remove("var/lib/cni")
			inFile(crioLine("info", podNetworkMessage))(n)
		}},
		{name: "with no such line", prepare: inFile(crioLine("warning", "Could not restore sandbox "+ourSandbox))},
		{name: "quoted from a pod", prepare: inFile(crioLine("info", "Cannot run "+crioLine("info", podNetworkMessage)))},
	} {
		t.Run(test.name, func(t *testing.T) {
			n, agent := killedCRIO(t)
			test.prepare(n)
			first := census(t, agent, model.DuringLoad)
			second := census(t, agent, model.DuringLoad)
			link := model.Link{Sandbox: ourSandbox, Pod: ourPod}
			if got := describe(second.Added, func(r model.Resource) bool { return r.Link == link }); got != test.want {
				t.Fatalf("linked %q, want %q", got, test.want)
			}
			if test.want != "" && (!slices.Equal(second.Links, []model.Link{link}) || !slices.Equal(second.Removed, first.Added)) {
				t.Errorf("links %v; removed %v of %v", second.Links, second.Removed, first.Added)
			}
		})
	}
}

func TestLogIsSearchedSeldom(t *testing.T) {
	for _, test := range []struct {
		name string
		// change comes after the first census that has the address.
		change func(*testing.T, *tree, *Node)
		want   int
	}{
		{name: "for what has no line", change: func(*testing.T, *tree, *Node) {}, want: maxLookups},
		{name: "while CRI-O is down", change: func(_ *testing.T, n *tree, _ *Node) { n.remove("proc/5") }},
		{name: "for what was there before the load", change: func(t *testing.T, n *tree, agent *Node) {
			t.Helper()
			n.remove("proc/5")
			census(t, agent, model.BeforeLoad)
			n.addProcess(6, "crio")
		}},
		{name: "for a sandbox that was only starting", change: func(_ *testing.T, n *tree, _ *Node) {
			const config = `{"io.kubernetes.cri-o.SandboxID":%q,"io.kubernetes.pod.uid":%q,"path":"/var/run/netns/%s"}`
			bundle := "run/containers/storage/overlay-containers/" + ourSandbox + "/userdata"
			n.write(bundle+"/config.json", fmt.Sprintf(config, ourSandbox, ourPod, earlyNamespace))
			n.watch()
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			n, agent := killedCRIO(t)
			searches := 0
			exec := agent.exec
			agent.exec = func(ctx context.Context, command []string) (string, error) {
				if slices.Contains(command, "log") {
					searches++
				}
				return exec(ctx, command)
			}
			census(t, agent, model.DuringLoad)
			test.change(t, n, agent)
			for range maxLookups + 1 {
				census(t, agent, model.DuringLoad)
			}
			if searches != test.want {
				t.Errorf("%d searches, want %d", searches, test.want)
			}
		})
	}
}

func TestEveryNameGetsItsLookup(t *testing.T) {
	var names []string
	for i := range 2*maxNamesPerLookup + 1 {
		names = append(names, fmt.Sprint("name-", i))
	}
	agent := NewNode("node", nil)
	counts := map[string]int{}
	for range 4 * maxLookups {
		due := agent.namesToLookUp(names)
		if len(due) > maxNamesPerLookup {
			t.Fatalf("%d names in one lookup", len(due))
		}
		for _, name := range due {
			counts[name]++
		}
	}
	for _, name := range names {
		if counts[name] != maxLookups {
			t.Errorf("%s had %d lookups", name, counts[name])
		}
	}
}
