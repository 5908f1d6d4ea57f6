# "make dist" builds a release without publishing it. "make release" publishes that of the checked-out tag.
version: 2
project_name: podchurn

env:
  # The one place that names the image's registry.
  - IMAGE=localhost/podchurn

before:
  hooks:
    - make completions

builds:
  - env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=auto]
    ldflags: [-s, -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
    targets: [linux_amd64, linux_arm64, linux_s390x, linux_ppc64le, darwin_arm64]

archives:
  - files:
      - LICENSE*
      - README.md
      - CHANGELOG.md
      - CONTRIBUTING.md
      - SECURITY.md
      - action.yml
      - docs
      - deploy
      # The docs link to these.
      - internal/agent/script
      - internal/redact/vocabulary.txt
      - internal/run/testdata/cases/README.md
      - {src: bin/completions/*, dst: completions, strip_parent: true}

checksum:
  name_template: SHA256SUMS

dockers:
  - goarch: amd64
    image_templates: ["{{ .Env.IMAGE }}:{{ .Version }}-amd64"]
    dockerfile: Containerfile
    build_flag_templates: [--target=release, --platform=linux/amd64]
  - goarch: arm64
    image_templates: ["{{ .Env.IMAGE }}:{{ .Version }}-arm64"]
    dockerfile: Containerfile
    build_flag_templates: [--target=release, --platform=linux/arm64]
  - goarch: s390x
    image_templates: ["{{ .Env.IMAGE }}:{{ .Version }}-s390x"]
    dockerfile: Containerfile
    build_flag_templates: [--target=release, --platform=linux/s390x]
  - goarch: ppc64le
    image_templates: ["{{ .Env.IMAGE }}:{{ .Version }}-ppc64le"]
    dockerfile: Containerfile
    build_flag_templates: [--target=release, --platform=linux/ppc64le]

docker_manifests:
  - name_template: "{{ .Env.IMAGE }}:{{ .Version }}"
    image_templates:
      - "{{ .Env.IMAGE }}:{{ .Version }}-amd64"
      - "{{ .Env.IMAGE }}:{{ .Version }}-arm64"
      - "{{ .Env.IMAGE }}:{{ .Version }}-s390x"
      - "{{ .Env.IMAGE }}:{{ .Version }}-ppc64le"

changelog:
  # CHANGELOG.md has the upgrade steps.
  disable: true
