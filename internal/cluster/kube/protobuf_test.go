package kube

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"sigs.k8s.io/randfill"
)

// stockCodec is client-go's own, which is what the API server uses too.
func stockCodec(t *testing.T) runtime.Serializer {
	t.Helper()
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	return protobuf.NewSerializer(scheme, scheme)
}

// randomPod fills every field that there is, and returns it also as the API server would send it.
func randomPod(t *testing.T, seed int64) (*corev1.Pod, []byte) {
	t.Helper()
	p := &corev1.Pod{}
	randfill.NewWithSeed(seed).NilChance(0.1).NumElements(1, 1).Fill(p)
	p.SetGroupVersionKind(podKind)
	data, err := runtime.Encode(stockCodec(t), p)
	if err != nil {
		t.Fatal(err)
	}
	return decodePod(t, stockCodec(t), data), data
}

func decodePod(t *testing.T, decoder runtime.Decoder, data []byte) *corev1.Pod {
	t.Helper()
	object, err := runtime.Decode(decoder, data)
	p, ok := object.(*corev1.Pod)
	if err != nil || !ok {
		t.Fatalf("%T: %v", object, err)
	}
	p.TypeMeta = metav1.TypeMeta{}
	return p
}

func TestPodsAreCodedAsClientGoCodesThem(t *testing.T) {
	var encoder podEncoder
	stock := stockCodec(t)
	decoder := &podDecoder{Serializer: stock}
	for seed := range int64(20) {
		template, data := randomPod(t, seed)
		// The second time, the spec is a remembered one.
		for i := range 2 {
			want := template.DeepCopy()
			want.Name = fmt.Sprint("pod-", i)
			body, err := encoder.encode(template, want.Name)
			if diff := cmp.Diff(want, decodePod(t, stock, body)); err != nil || diff != "" {
				t.Fatalf("encoding seed %d: %v\n%s", seed, err, diff)
			}
			want.Name, want.ManagedFields = template.Name, nil
			if diff := cmp.Diff(want, decodePod(t, decoder, data)); diff != "" {
				t.Fatalf("decoding seed %d:\n%s", seed, diff)
			}
		}
		if uid := string(fieldAt(podIn(data), podMeta, metaUID)); uid != string(template.UID) {
			t.Errorf("seed %d: the UID is %q, want %q", seed, uid, template.UID)
		}
	}
}

func TestBrokenPodDoesNotDecode(t *testing.T) {
	p, whole := randomPod(t, 1)
	raw, _ := p.Marshal()
	envelope, _ := (&runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: "v1", Kind: "Pod"}, Raw: raw[:len(raw)-1]}).Marshal()
	for name, data := range map[string][]byte{"envelope": whole[:len(whole)/2], "pod": append([]byte("k8s\x00"), envelope...)} {
		if _, err := runtime.Decode(&podDecoder{Serializer: stockCodec(t)}, data); err == nil {
			t.Errorf("a cut %s decodes", name)
		}
	}
}

func TestFewSpecsAreRemembered(t *testing.T) {
	var decoder podDecoder
	var encoder podEncoder
	for i := range 3 * maxSpecs {
		p := &corev1.Pod{Spec: corev1.PodSpec{NodeName: fmt.Sprint(i)}}
		data, _ := encoder.encode(p, "a")
		node := decodePod(t, &decoder, data).Spec.NodeName
		if node != p.Spec.NodeName || max(len(decoder.specs), len(encoder.templates)) > maxSpecs {
			t.Fatalf("pod %d is on node %s, with %d and %d specs remembered", i, node, len(decoder.specs), len(encoder.templates))
		}
	}
}
