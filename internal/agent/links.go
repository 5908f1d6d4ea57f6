package agent

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podchurn/internal/model"
)

// linkMemory is how long a link is kept after its last resource has gone, so that a finding can ask for its log.
const linkMemory = 10 * time.Minute

var (
	// hexID matches the id of a sandbox or a container, half of one, or a hash.
	hexID = regexp.MustCompile(`[0-9a-fA-F]{32,}`)
	// podInPath matches the kubelet's folder and cgroup of a pod. systemd's names have underscores.
	podInPath = regexp.MustCompile(`pod(?:s/)?([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12})`)
)

// links maps the ids and names on a node to their sandbox and pod.
type links struct {
	// byName has the ids of sandboxes and containers, the first halves of the former, the hashes that
	// name their sockets, the names of their network namespaces, and the layers of CRI-O's root mounts.
	byName   map[string]model.Link
	lastSeen map[model.Link]time.Time
	// socketPrefixes are what shims put before a sandbox's id, to hash it into the name of their socket.
	socketPrefixes []string
}

func newLinks() links {
	// CRI-O gives its shims no address. runtime-rs then keeps the slash after it, and the Go shim does not.
	prefixes := []string{"default", "/default"}
	return links{byName: map[string]model.Link{}, lastSeen: map[model.Link]time.Time{}, socketPrefixes: prefixes}
}

// learn records a config, and reports whether its sandbox is new.
func (l *links) learn(c ociConfig, now time.Time) bool {
	_, known := l.lastSeen[c.Link]
	l.byName[c.id] = c.Link
	l.lastSeen[c.Link] = now
	// A container's config may name another pod's network namespace. A sandbox's never does.
	if c.netns != "" && c.id == c.Sandbox {
		l.byName[c.netns] = c.Link
	}
	if c.layer != "" {
		l.byName[c.layer] = c.Link
	}
	if !known {
		l.byName[c.Sandbox] = c.Link
		l.byName[c.Sandbox[:32]] = c.Link
		for _, prefix := range l.socketPrefixes {
			l.learnSocket(prefix, c.Link)
		}
	}
	return !known
}

func (l *links) learnSocket(prefix string, link model.Link) {
	hash := sha256.Sum256([]byte(prefix + "/" + link.Sandbox))
	l.byName[hex.EncodeToString(hash[:])] = link
}

func (l *links) learnShim(shim *process) {
	const maxPrefixes = 8
	prefix := path.Join(shim.flag("-address"), shim.flag("-namespace"))
	if len(l.socketPrefixes) < maxPrefixes && !slices.Contains(l.socketPrefixes, prefix) {
		l.socketPrefixes = append(l.socketPrefixes, prefix)
		for link := range l.lastSeen {
			l.learnSocket(prefix, link)
		}
	}
}

// resolve returns the owner that a path or a command line names, and whether it has an id or a pod UID at all.
func (l *links) resolve(text string, now time.Time) (model.Link, bool) {
	ids := hexID.FindAllString(text, -1)
	for _, name := range append(ids, path.Base(text)) {
		// runtime-rs writes its socket's hash in capitals.
		if link, ok := l.byName[strings.ToLower(name)]; ok {
			l.lastSeen[link] = now
			return link, true
		}
	}
	if pod := podInPath.FindStringSubmatch(text); pod != nil {
		return model.Link{Pod: types.UID(strings.ReplaceAll(pod[1], "_", "-"))}, true
	}
	return model.Link{}, len(ids) > 0
}

func (l *links) sandboxesOf(pod types.UID) (ids []string) {
	for link := range l.lastSeen {
		if link.Pod == pod {
			ids = append(ids, link.Sandbox)
		}
	}
	slices.Sort(ids)
	return ids
}

func (l *links) forgetOld(now time.Time) {
	maps.DeleteFunc(l.lastSeen, func(_ model.Link, seen time.Time) bool { return now.Sub(seen) > linkMemory })
	maps.DeleteFunc(l.byName, func(_ string, link model.Link) bool { return l.lastSeen[link].IsZero() })
}
