package kube

import (
	"bytes"
	"slices"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A run's pods have few specs between them, and every create and watch event carries one. This file
// encodes and decodes each only once.

// Field numbers, from the generated.proto of runtime.Unknown, TypeMeta, Pod and ObjectMeta.
const (
	envelopeType, envelopeRaw            = 1, 2
	typeKind                             = 2
	podMeta, podSpec, podStatus          = 1, 2, 3
	metaName, metaUID, metaManagedFields = 1, 5, 17
)

// maxSpecs bounds the specs that are cached. Each node's differ by its name.
const maxSpecs = 256

var (
	protobufMagic = []byte("k8s\x00")
	podKind       = corev1.SchemeGroupVersion.WithKind("Pod")
)

// eachField visits the fields of a message. value is nil unless the field is a string or a message.
func eachField(message []byte, visit func(number protowire.Number, whole, value []byte) error) error {
	for len(message) > 0 {
		number, kind, length := protowire.ConsumeField(message)
		if length < 0 {
			return protowire.ParseError(length)
		}
		var value []byte
		if kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(message[protowire.SizeTag(number):length])
		}
		if err := visit(number, message[:length], value); err != nil {
			return err
		}
		message = message[length:]
	}
	return nil
}

// fieldAt follows a path of field numbers. It returns nil for a field that is missing, or a message that is broken.
func fieldAt(message []byte, path ...protowire.Number) []byte {
	for _, wanted := range path {
		var found []byte
		err := eachField(message, func(number protowire.Number, _, value []byte) error {
			if number == wanted {
				found = value
			}
			return nil
		})
		if err != nil {
			return nil
		}
		message = found
	}
	return message
}

// podIn returns the pod of a protobuf response, or nil if the response is anything else.
func podIn(response []byte) []byte {
	envelope, ok := bytes.CutPrefix(response, protobufMagic)
	if !ok || string(fieldAt(envelope, envelopeType, typeKind)) != podKind.Kind {
		return nil
	}
	return fieldAt(envelope, envelopeRaw)
}

// podEncoder encodes pods that differ from their template only in name. Templates must not change.
type podEncoder struct {
	mu        sync.Mutex
	templates map[*corev1.Pod][]byte
}

func (e *podEncoder) encode(template *corev1.Pod, name string) ([]byte, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	raw, known := e.templates[template]
	if !known {
		var err error
		raw, err = template.Marshal()
		if err != nil {
			return nil, err
		}
		if e.templates == nil || len(e.templates) >= maxSpecs {
			e.templates = map[*corev1.Pod][]byte{}
		}
		e.templates[template] = raw
	}
	// Protobuf merges a message that comes twice, and the later name wins.
	named := appendField(slices.Clip(raw), podMeta, appendField(nil, metaName, []byte(name)))
	envelope, err := (&runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: podKind.Version, Kind: podKind.Kind}, Raw: named}).Marshal()
	return slices.Concat(protobufMagic, envelope), err
}

func appendField(message []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), value)
}

// podDecoder leaves out a pod's managed fields. The pods that it returns share their specs, so nobody may change one.
type podDecoder struct {
	runtime.Serializer

	mu    sync.Mutex
	specs map[string]*corev1.PodSpec
}

func (d *podDecoder) Decode(
	data []byte, defaults *schema.GroupVersionKind, into runtime.Object,
) (runtime.Object, *schema.GroupVersionKind, error) {
	raw := podIn(data)
	if raw == nil || into != nil {
		return d.Serializer.Decode(data, defaults, into)
	}
	p := &corev1.Pod{}
	return p, &podKind, eachField(raw, func(number protowire.Number, _, value []byte) error {
		switch number {
		case podMeta:
			return eachField(value, func(number protowire.Number, whole, _ []byte) error {
				if number == metaManagedFields {
					return nil
				}
				return p.ObjectMeta.Unmarshal(whole)
			})
		case podSpec:
			return d.decodeSpec(value, &p.Spec)
		case podStatus:
			return p.Status.Unmarshal(value)
		default:
			return nil
		}
	})
}

func (d *podDecoder) decodeSpec(data []byte, into *corev1.PodSpec) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	spec := d.specs[string(data)]
	if spec == nil {
		spec = &corev1.PodSpec{}
		if err := spec.Unmarshal(data); err != nil {
			return err
		}
		if d.specs == nil || len(d.specs) >= maxSpecs {
			d.specs = map[string]*corev1.PodSpec{}
		}
		d.specs[string(data)] = spec
	}
	*into = *spec
	return nil
}

// podCodecs are codecs whose protobuf decoder is a podDecoder.
type podCodecs struct {
	runtime.NegotiatedSerializer
	types []runtime.SerializerInfo
}

func withPodDecoder(codecs runtime.NegotiatedSerializer) podCodecs {
	types := slices.Clone(codecs.SupportedMediaTypes())
	for i := range types {
		if types[i].MediaType == runtime.ContentTypeProtobuf {
			types[i].Serializer = &podDecoder{Serializer: types[i].Serializer}
		}
	}
	return podCodecs{codecs, types}
}

func (c podCodecs) SupportedMediaTypes() []runtime.SerializerInfo { return c.types }
