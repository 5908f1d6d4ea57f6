# Installs what the local cluster lacks, and packs its images. Sourced by hack/cluster.
# shellcheck shell=bash disable=SC2154

install_missing() {
  local missing=() runtime_packages=(containerd) package program
  command -v dpkg >/dev/null || die "the local cluster takes containerd, runc, etcd, CNI plugins and busybox from Debian's packages, and this machine has no dpkg. Set E2E_KUBECONFIG to test another cluster"
  if [ -n "${CLUSTER_CRIO:-}" ]; then runtime_packages=(conmon skopeo); fi
  for package in "${runtime_packages[@]}" runc containernetworking-plugins busybox-static etcd-server iproute2 iptables openssl procps; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  if [ ${#missing[@]} -gt 0 ]; then
    echo "installing ${missing[*]}" >&2
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
  fi

  if [ -z "${CLUSTER_BIN:-}" ] && [ ! -x "$bin/kubelet" ]; then
    command -v micromamba >/dev/null ||
      die "no Kubernetes binaries. Install micromamba to fetch them from conda-forge, or set CLUSTER_BIN to a folder with kube-apiserver, kube-scheduler, kube-controller-manager, kubelet and kubectl"
    echo "installing Kubernetes $version" >&2
    micromamba create -y -q -p "$home/k8s-$version" -c conda-forge "kubernetes-server=$version" "kubernetes-client=${version%.*}"
  fi
  for program in kube-apiserver kube-scheduler kube-controller-manager kubelet kubectl; do
    [ -x "$bin/$program" ] || die "$bin has no $program"
  done

  if [ -n "${CLUSTER_CONTAINERD:-}" ] && [ ! -x "$runtime_bin/ctr" ]; then
    echo "building containerd $CLUSTER_CONTAINERD" >&2
    for program in containerd containerd-shim-runc-v2 ctr; do
      CGO_ENABLED=0 GOBIN=$runtime_bin go install "github.com/containerd/containerd/v2/cmd/$program@v$CLUSTER_CONTAINERD"
    done
  fi
}

install_kwok() {
  [ ! -x "$kwok_bin/kwok" ] || return 0
  echo "building kwok $kwok_version" >&2
  CGO_ENABLED=0 GOBIN=$kwok_bin go install "sigs.k8s.io/kwok/cmd/kwok@v$kwok_version"
}

# pack_image TAG ROOT CONFIG ARCHIVE writes a one-layer image, so that no registry is needed.
pack_image() {
  local work digest
  work=$(mktemp -d "$dir/image.XXXXXX")
  tar -C "$2" -cf "$work/layer.tar" .
  digest=$(sha256sum "$work/layer.tar" | cut -d' ' -f1)
  printf '{"architecture":"%s","os":"linux","config":{"Env":["PATH=/bin"],%s},"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' \
    "$(dpkg --print-architecture)" "$3" "$digest" >"$work/config.json"
  printf '[{"Config":"config.json","Layers":["layer.tar"],"RepoTags":["%s"]}]' "$1" >"$work/manifest.json"
  tar -C "$work" -cf "$4" manifest.json config.json layer.tar
  rm -r "$work"
}

# Static busybox serves as the workload and as the sandbox's pause image.
pack_busybox() {
  local root=$dir/busybox applet
  install -d -m 755 "$root" "$root/bin" "$root/etc"
  install -d -m 1777 "$root/tmp"
  cp /bin/busybox "$root/bin/"
  for applet in $(busybox --list); do
    [ "$applet" = busybox ] || ln -s busybox "$root/bin/$applet"
  done
  pack_image "$image" "$root" '"Cmd":["/bin/sleep","2147483647"]' "$dir/busybox.tar"
}

copy_to_containerd() { ctr -a "$node_dir/containerd.sock" -n k8s.io images import "$1"; }

# import_image TAG ARCHIVE
import_image() {
  if runs_crio; then copy_to_crio "$(init_pid)" "$1" "$2"; else copy_to_containerd "$2"; fi
}
