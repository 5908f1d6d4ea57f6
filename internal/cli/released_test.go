package cli

import (
	"io"
	"net/http"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"podchurn/internal/metrics"
	"podchurn/internal/model"
	"podchurn/internal/result"
	"podchurn/internal/scenario"
	"podchurn/internal/stats"
	"podchurn/internal/verify"
)

// keysOf lists the paths of a type's JSON keys. Kubernetes' own types are left out, and a type within itself.
func keysOf(prefix string, t reflect.Type, parents ...reflect.Type) (keys []string) {
	for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, t.Kind()) {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || !strings.Contains(t.PkgPath(), "/internal/") || slices.Contains(parents, t) {
		return nil
	}
	parents = append(slices.Clip(parents), t)
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.Anonymous && name == "" {
			keys = append(keys, keysOf(prefix, field.Type, parents...)...)
		} else if name != "" && name != "-" {
			keys = append(append(keys, prefix+name), keysOf(prefix+name+".", field.Type, parents...)...)
		}
	}
	return keys
}

func fileKeys() []string {
	return slices.Concat(
		keysOf("key summary.json ", reflect.TypeFor[result.Summary]()), keysOf("key anomalies.jsonl ", reflect.TypeFor[model.Finding]()),
		keysOf("key windows.jsonl ", reflect.TypeFor[stats.Window]()), keysOf("key size.json ", reflect.TypeFor[result.Capacity]()),
		keysOf("key compare.json ", reflect.TypeFor[result.Comparison]()), keysOf("key recording ", reflect.TypeFor[model.Observation]()),
		keysOf("key scenario ", reflect.TypeFor[scenario.Scenario]()),
	)
}

func servedMetrics(t *testing.T) (names []string) {
	t.Helper()
	server, err := metrics.Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	server.Begin(1, false)
	server.Reached(model.Created, &model.PodState{})
	server.Reached(model.Gone, &model.PodState{})
	server.Sampled(model.StartLatency, 0)
	server.Tripped("", "")
	server.Held("")
	server.Failed(&model.Failure{})
	response, err := http.Get("http://" + server.Address() + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	for _, match := range regexp.MustCompile(`# TYPE (podchurn.*)`).FindAllStringSubmatch(string(body), -1) {
		names = append(names, "metric "+match[1])
	}
	return names
}

// released.txt has every name that a release offered. A line is never taken out of it.
func TestReleasedNamesStillExist(t *testing.T) {
	names := slices.Concat(fileKeys(), servedMetrics(t))
	for _, command := range append(subcommands(), churnCommand()) {
		line := strings.TrimSpace("podchurn " + command.Name)
		names = append(names, "command "+line)
		for _, flag := range command.Flags {
			for _, name := range flag.Names() {
				names = append(names, "flag "+line+" "+name)
			}
		}
	}
	for _, rule := range verify.Rules {
		names = append(names, "rule "+rule.Name+" "+string(rule.Severity))
	}
	catalog := scenario.Builtin()
	for _, s := range catalog {
		names = append(names, "scenario "+s.Group+" "+s.Name)
	}
	for _, latency := range model.Latencies {
		names = append(names, "latency "+string(latency))
	}
	for name := range strings.Lines(read(t, "testdata/released.txt")) {
		if name = strings.TrimSpace(name); !slices.Contains(names, name) {
			t.Errorf("gone: %s", name)
		}
	}
}

func TestVersion1SizeResultOpensWhole(t *testing.T) {
	stored := filepath.Join(sandbox(t), "internal/cli/testdata/size-v1")
	podchurn(t, 0, "report "+stored+" --out again")
	again := read(t, "again/size.json")
	for line := range strings.Lines(read(t, stored+"/size.json")) {
		if line = strings.Trim(line, " ,\n"); !strings.Contains(again, line) {
			t.Errorf("lost: %s", line)
		}
	}
}
