package scenario

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const shop = `# Source: shop/templates/all.yaml
apiVersion: v1
kind: Secret
metadata: {name: keys, namespace: shop, uid: u, labels: {app: shop}, annotations: {replicator.example/to: "*"}}
data: {token: b2xk, user: YWRtaW4=}
stringData: {token: new}
---
apiVersion: v1
kind: Secret
metadata: {name: robot-token}
type: kubernetes.io/service-account-token
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  script: |
    echo one
    echo two
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: shared}
spec: {volumeName: theirs, storageClassName: "", selector: {matchLabels: {a: b}}, accessModes: [ReadWriteMany]}
status: {phase: Bound}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: admin}
---
apiVersion: services.example/v1
kind: Secret
metadata: {name: of-another-group}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  template: {spec: {containers: [{name: app, image: app}]}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {volumeName: theirs}}]
---
apiVersion: v1
kind: ReplicationController
metadata: {name: old}
spec: {template: {spec: {containers: [{name: app, image: app}]}}}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: bare}
template: {spec: {containers: [{name: app, image: app}]}}
`

func fromStdin(text string) (*Templates, error) {
	return ReadTemplates([]string{"-"}, TemplateOptions{Stdin: strings.NewReader(text)})
}

func TestObjectsKeepOnlyTheirContents(t *testing.T) {
	templates := must(fromStdin(shop))
	want := []Object{
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "keys"}, Data: map[string][]byte{"token": []byte("new"), "user": []byte("admin")}},
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}, Data: map[string]string{"script": "echo one\necho two\n"}},
	}
	if diff := cmp.Diff(want, templates.Objects) + cmp.Diff([]string{"db", "old", "bare"}, templates.Catalog.Names()); diff != "" {
		t.Error(diff)
	}
	for _, passed := range []string{"Secret robot-token", "PersistentVolumeClaim shared", "RoleBinding admin", "Secret of-another-group"} {
		if notes := strings.Join(templates.Notes, "\n"); !strings.Contains(notes, passed+": skipped") {
			t.Errorf("nothing is said of the %s:\n%s", passed, notes)
		}
	}
}

func TestClaimsNeverAskForAVolumeThatExists(t *testing.T) {
	templates := must(ReadTemplates(save(t, shop), TemplateOptions{CreateClaims: true}))
	shared := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: "shared"}, Spec: corev1.PersistentVolumeClaimSpec{AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}},
	}
	own := &corev1.PersistentVolumeClaimTemplate{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"podchurn/run": "id"}}}
	pod := templates.Catalog[0].Build(Options{Labels: own.Labels})
	if diff := cmp.Diff(Object(shared), templates.Objects[2]) + cmp.Diff(own, pod.Spec.Volumes[0].Ephemeral.VolumeClaimTemplate); diff != "" {
		t.Error(diff)
	}
}

func TestAnUnreadableSecretMattersOnlyWhereItMustBeMade(t *testing.T) {
	const sealed = "{kind: Secret, metadata: {name: s}, data: {a: '${PASSWORD}'}, sops: {}}\n---\n"
	for pod, hasNamespace := range map[string]bool{"{name: a}": false, "{name: a, envFrom: [{secretRef: {name: s}}]}": true} {
		stdin := strings.NewReader(sealed + "{kind: Pod, spec: {containers: [" + pod + "]}}")
		templates, err := ReadTemplates([]string{"-"}, TemplateOptions{Stdin: stdin, HasNamespace: hasNamespace})
		if err != nil || len(templates.Objects) > 0 || !strings.Contains(templates.Notes[1], "Secret s: skipped, since it cannot be read") {
			t.Errorf("%s: %+v, %v", pod, templates, err)
		}
	}
}

func folderOf(t *testing.T, files map[string]string) string {
	t.Helper()
	folder := t.TempDir()
	for name, text := range files {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		} else if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func TestManifestsGiveTheSameHoweverTheyCome(t *testing.T) {
	want := must(fromStdin(shop))
	objects, pods, _ := strings.Cut(shop, "---\napiVersion: apps/v1")
	folder := folderOf(t, map[string]string{
		"1.yaml": objects, "2.YML": "apiVersion: apps/v1" + pods, "README.md": "# [", "values.json": `{"replicas": 1}`, "._1.yaml": "\x00", "old/3.yaml": shop,
	})
	for name, got := range map[string]*Templates{
		"a folder":   must(ReadTemplates([]string{folder}, TemplateOptions{})),
		"Windows":    must(fromStdin("\ufeff" + strings.ReplaceAll(shop, "\n", "\r\n"))),
		"PowerShell": must(fromStdin(must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(shop)))),
		"Helm":       must(fromStdin("---\n# Source: empty.yaml\n---\n" + shop + "---\n")),
	} {
		if diff := cmp.Diff(want.Catalog, got.Catalog, sameScenario) + cmp.Diff(want.Objects, got.Objects); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestBadManifestsAreNamedAndQuoteNoSecret(t *testing.T) {
	const user = "---\n{kind: Pod, spec: {containers: [{name: a, envFrom: [{secretRef: {name: s}}]}]}}\n"
	for text, want := range map[string]string{
		"": "did the command before the pipe fail?",
		"{kind: Secret, metadata: {name: s}, data: {a: hunter2!}}\n" + user:                                                "data.a: this is not base64",
		"{kind: Secret, metadata: {name: s}, stringData: {a: 20202020}}\n" + user:                                          "stringData.a: expected text (put it in quotes), found a value that is not shown",
		"{kind: Pod, spec: {containers: [{env: [{name: A, value: 20202020}]}]}}":                                           "found a value that is not shown",
		"{kind: Pod, spec: {volumes: [{csi: {volumeAttributes: hunter2}}]}}":                                               "found a value that is not shown",
		"{kind: Pod, metadata: {creationTimestamp: hunter2}}":                                                              "expected a time",
		"stringData:\n  a: *hunter2\n":                                                                                     "unknown anchor referenced; put the value in line 2 in quotes",
		"stringData:\n  a: !!int hunter2\n":                                                                                "cannot decode",
		"stringData:\n  a: {{ hunter2 }}\n":                                                                                "render the file",
		"{kind: Pod, spec: {containers: [{env: [{name: A, value: abc,hunter2}]}]}}":                                        "env[0]: unknown key, which is not shown",
		"{kind: Secret}\n" + user:                                                                                          "needs a name",
		"{kind: Secret, metadata: {name: s}}\n---\n{kind: Secret, metadata: {name: s}, stringData: {a: hunter2}}\n" + user: "the Secret s differs from that at standard input:1",
	} {
		if _, err := fromStdin(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "2020") {
			t.Errorf("%q: %v, want %s", text, err, want)
		}
	}
	folder := folderOf(t, map[string]string{"base.yaml": shop, "kustomization.yaml": "resources: [base.yaml]"})
	if _, err := ReadTemplates([]string{folder}, TemplateOptions{}); err == nil || !strings.Contains(err.Error(), "kubectl kustomize "+folder+" | podchurn") {
		t.Error(err)
	}
}

// namesakes is that many Pods of one name, each with a ConfigMap of its own.
func namesakes(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "---\n{kind: ConfigMap, metadata: {name: c%d}}\n---\n{kind: Pod, metadata: {name: web, labels: {a: b}}, spec: {containers: [{name: app, image: app}]}}\n", i)
	}
	return text.String()
}

func mixOf(text string) []Weighted {
	own := must(fromStdin(text)).Catalog
	return must(Catalog{}.With(own).Mix(own.Names()))
}

func TestLoadingAllocatesInLineWithTheDocuments(t *testing.T) {
	allocations := func(n int) float64 {
		text := namesakes(n)
		return testing.AllocsPerRun(1, func() {
			if mix := mixOf(text); len(mix) != n || mix[n-1].Name != fmt.Sprint("web-", n) {
				t.Errorf("%d pods, of which the last is %s", len(mix), mix[len(mix)-1].Name)
			}
		})
	}
	if few, many := allocations(100), allocations(1000); many > 11*few {
		t.Errorf("%.0f allocations for 100 pods, and %.0f for 1,000", few, many)
	}
}

func BenchmarkReadTemplates(b *testing.B) {
	for _, n := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			text := namesakes(n)
			for b.Loop() {
				mixOf(text)
			}
		})
	}
}
