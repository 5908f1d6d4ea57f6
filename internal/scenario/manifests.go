package scenario

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"podchurn/internal/input"
	"podchurn/internal/model"
	"podchurn/internal/phrase"
)

// This file reads what --pod-template names: files, folders and standard input.

// maxManifestSize has room for the CustomResourceDefinitions that a chart prints.
const maxManifestSize = 64 << 20

// TemplateOptions say how manifests are read.
type TemplateOptions struct {
	// Stdin is read for the path "-".
	Stdin        io.Reader
	Exits        model.KnownExits
	CreateClaims bool
	// HasNamespace says that the pods may find their objects there already.
	HasNamespace bool
}

// Templates are users' own pods, as scenarios, with the other objects of their manifests.
type Templates struct {
	Catalog Catalog
	Objects []Object
	// Notes say where the pods came from, and what was changed or skipped so that they are safe to churn.
	Notes []string
}

type manifestReader struct {
	TemplateOptions
	Templates
	// lastNumber has each name that is taken, with the last numeric suffix that was given to it.
	lastNumber map[string]int
	objects    map[ObjectKey]placedObject
	// unusable has the objects that cannot be created. That matters only if a pod refers to one.
	unusable map[ObjectKey]error
	notes    phrase.Remarks
	// sources says where each pod was taken from.
	sources []string
	missed  []missedPod
	// hasSandbox says that a SandboxTemplate has been taken.
	hasSandbox bool
}

type placedObject struct {
	Object
	place string
}

// ReadTemplates takes the pods out of manifests, and the objects that pods can refer to. It skips the rest.
func ReadTemplates(paths []string, options TemplateOptions) (*Templates, error) {
	r := &manifestReader{
		TemplateOptions: options, lastNumber: map[string]int{}, objects: map[ObjectKey]placedObject{}, unusable: map[ObjectKey]error{},
	}
	for _, path := range paths {
		if err := r.readPath(path); err != nil {
			return nil, err
		}
	}
	if err := r.checkPodsTaken(paths); err != nil {
		return nil, err
	}
	for _, s := range r.Catalog {
		for _, reference := range References(&s.Pod) {
			if err := r.unusable[reference.Object()]; err != nil {
				return nil, err
			}
		}
	}
	if err := r.expectExits(); err != nil {
		return nil, err
	}
	if len(r.sources) > 0 {
		r.Notes = []string{"pods taken: " + phrase.Few(r.sources, 12)}
	}
	r.Notes = append(r.Notes, r.notes.Lines()...)
	return &r.Templates, nil
}

func (r *manifestReader) readPath(path string) error {
	if path == "-" {
		documents, err := input.Read("standard input", r.Stdin, maxManifestSize)
		if err != nil {
			return err
		} else if len(documents) == 0 {
			return errors.New("standard input is empty; did the command before the pipe fail?")
		}
		return r.addAll(documents)
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return r.readFolder(path)
	}
	documents, err := input.ReadFile(path, maxManifestSize)
	if err != nil {
		return err
	}
	return r.addAll(documents)
}

// renderers has the files that mark a folder as the input of another tool. Its other files are not the manifests yet.
var renderers = map[string]string{
	"kustomization.yaml": "kubectl kustomize",
	"kustomization.yml":  "kubectl kustomize",
	"Kustomization":      "kubectl kustomize",
	"Chart.yaml":         "helm template",
}

// readFolder takes the files that kubectl apply -f would.
func (r *manifestReader) readFolder(folder string) error {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if renderer := renderers[entry.Name()]; renderer != "" {
			return fmt.Errorf("%s has a %s, so it must be rendered first: %s %s | podchurn --pod-template -", folder, entry.Name(), renderer, folder)
		}
	}
	for i := 0; err == nil && i < len(entries); i++ {
		name := entries[i].Name()
		path := filepath.Join(folder, name)
		switch {
		case strings.HasPrefix(name, "."):
		case entries[i].IsDir():
			r.notes.Add(path, "skipped, since it is a subfolder; it needs a --pod-template of its own")
		case slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			err = r.readFolderEntry(path)
		}
	}
	return err
}

// readFolderEntry skips a file that holds no manifest, such as a config file.
func (r *manifestReader) readFolderEntry(path string) error {
	documents, err := input.ReadFile(path, maxManifestSize)
	if err != nil {
		return err
	}
	documents = flatten(documents)
	if !slices.ContainsFunc(documents, func(d input.Value) bool { return !d.Get("kind").IsNull() }) {
		r.notes.Add(path, "skipped, since it holds no manifest")
		return nil
	}
	return r.addAll(documents)
}

// flatten replaces each list, and each List, by its items.
func flatten(documents []input.Value) (objects []input.Value) {
	for _, document := range documents {
		if items, isList := document.Items(); isList {
			objects = append(objects, flatten(items)...)
		} else if items, isList := document.Get("items").Items(); isList {
			objects = append(objects, flatten(items)...)
		} else {
			objects = append(objects, document)
		}
	}
	return objects
}

func (r *manifestReader) addAll(documents []input.Value) error {
	for _, document := range flatten(documents) {
		if err := r.add(document); err != nil {
			return err
		}
	}
	return nil
}

func (r *manifestReader) add(document input.Value) error {
	kind, _ := document.Get("kind").Text()
	name, _ := document.Get("metadata", "name").Text()
	apiVersion, _ := document.Get("apiVersion").Text()
	groupKind := schema.FromAPIVersionAndKind(apiVersion, kind).GroupKind()
	custom, isKnownCustom := customResources[groupKind]
	pod, err := extractPod(document, groupKind)
	switch subject := strings.TrimSpace(kind + " " + name); {
	// A custom resource, whose group has a dot, can have a built-in kind's name and another shape, as Volcano's Job does.
	case err != nil && !isKnownCustom && strings.Contains(groupKind.Group, "."):
		r.skip(document, subject, fmt.Sprintf("since it cannot be read as the built-in kind: %v", err))
	case err != nil:
		return err
	case kind == "":
		return document.Errorf("this has no kind, so it is not a Kubernetes manifest; for a scenario, use --scenario-file")
	case pod != nil:
		scenario := r.uniqueName(name)
		r.sources = append(r.sources, fmt.Sprintf("%s from the %s at %s", scenario, kind, document.Place()))
		r.hasSandbox = r.hasSandbox || groupKind.Group == sandboxExtensions
		if custom.note != "" {
			r.notes.Add(scenario, custom.note)
		}
		if err := r.addTemplate(scenario, pod); err != nil {
			return document.Errorf("%s cannot be churned: %w", subject, err)
		}
	case slices.Contains(ObjectKinds, ObjectKind(kind)) && !strings.Contains(apiVersion, "/"):
		return r.addObject(document, ObjectKey{ObjectKind(kind), name})
	case strings.HasSuffix(kind, "Role") || strings.HasSuffix(kind, "RoleBinding"):
		r.notes.Add(subject, "skipped, since podchurn grants no RBAC permissions; run pods that need them in a --namespace that has them")
	case groupKind.Group == sandboxExtensions:
		r.missed = append(r.missed, missedPod{subject: subject, wayOut: "pass the SandboxTemplate that its pods come from", isSandbox: true})
		r.notes.Add(subject, "skipped, since its pods come from a SandboxTemplate")
	default:
		r.skip(document, subject, "since podchurn reads only pods, their known controllers, ConfigMaps, Secrets, ServiceAccounts and PVCs")
	}
	return nil
}

// missedPod is an object that stands for pods which are not churned.
type missedPod struct {
	subject, wayOut     string
	hasClass, isSandbox bool
}

// skip notes an object that is not used. If it holds a pod, the note gives the way to churn that.
func (r *manifestReader) skip(document input.Value, subject, reason string) {
	spec, holdsPod := findPodSpec(document)
	if !holdsPod {
		r.notes.Add(subject, "skipped, "+reason)
		return
	}
	const wayOut = "pass one of its pods, as kubectl get pod NAME -o yaml prints it"
	r.missed = append(r.missed, missedPod{subject: subject, wayOut: wayOut, hasClass: !spec.Get("runtimeClassName").IsNull()})
	r.notes.Add(subject, "its pod is NOT churned, "+reason+"; "+wayOut)
}

// checkPodsTaken fails if there is no pod, or if a sandbox or the only pods with a RuntimeClass could not be taken.
// The run would then test a sandbox's router, say, and pass for the sandbox.
func (r *manifestReader) checkPodsTaken(paths []string) error {
	if len(paths) > 0 && len(r.Catalog) == 0 {
		err := fmt.Errorf("%s holds no Pod, nor a workload with one, such as a Deployment or a Job", strings.Join(paths, " with "))
		if len(r.missed) > 0 {
			return fmt.Errorf("%w.\nFor the %s, %s", err, r.missed[0].subject, r.missed[0].wayOut)
		}
		return err
	}
	hasClass := slices.ContainsFunc(r.Catalog, func(s *Scenario) bool { return s.Pod.RuntimeClassName != nil })
	for _, missed := range r.missed {
		if missed.isSandbox && !r.hasSandbox {
			return fmt.Errorf("the %s holds no pod.\nLeave that object out, or %s", missed.subject, missed.wayOut)
		}
		if missed.hasClass && !hasClass {
			return fmt.Errorf("only the pod of the %s names a RuntimeClass, and podchurn cannot take it out of that kind.\n"+
				"Leave that object out, or %s", missed.subject, missed.wayOut)
		}
	}
	return nil
}

func (r *manifestReader) addObject(document input.Value, key ObjectKey) error {
	if key.Name == "" {
		return document.Nearest("metadata").Errorf("the %s needs a name, for pods to refer to it", key.Kind)
	}
	object, err := r.decodeObject(document, key)
	switch first, isKnown := r.objects[key]; {
	case err != nil:
		// An encrypted Secret, or one with placeholders, stands for one that is made in another way.
		r.notes.Add(key.String(), "skipped, since it cannot be read: "+err.Error())
		if !r.HasNamespace {
			r.unusable[key] = err
		}
	case object == nil:
	case !isKnown:
		r.objects[key] = placedObject{object, document.Place()}
		r.Objects = append(r.Objects, object)
	case !equality.Semantic.DeepEqual(first.Object, object):
		r.unusable[key] = document.Errorf("the %s differs from that at %s, and a run has one namespace; remove or rename one", key, first.place)
	}
	return nil
}

func (r *manifestReader) expectExits() error {
	all := nameSet{}
	for _, s := range r.Catalog {
		for _, name := range s.containerNames() {
			all[name] = true
			if known, ok := r.Exits[name]; ok {
				s.Expect.Containers[name] = known.Over(model.ContainerExpect{})
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Exits)) {
		if !all[name] {
			names := strings.Join(slices.Sorted(maps.Keys(all)), ", ")
			return fmt.Errorf("%s names the container %q, but the templates have: %s", r.Exits[name].Flag(), name, names)
		}
	}
	return nil
}
