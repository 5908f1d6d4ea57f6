# Gives the local cluster the RuntimeClasses of a Kata that is already installed. Sourced by hack/cluster.
# shellcheck shell=bash disable=SC2154

# Prints "CLASS SHIM CONFIG" for each QEMU shim of each installation in CLUSTER_KATA.
kata_classes() {
  local entry suffix prefix found class shim config
  for entry in ${CLUSTER_KATA:-}; do
    suffix='' prefix=$entry found=''
    if [[ $entry == *=* ]]; then suffix=-${entry%%=*} prefix=${entry#*=}; fi
    [[ $prefix =~ ^/[[:alnum:]/._+-]+$ && $suffix =~ ^(-[a-z0-9]+)?$ ]] ||
      die "CLUSTER_KATA has '$entry': give absolute paths with no special character, as in CLUSTER_KATA='/opt/kata old=/opt/kata-3'"
    while read -r class shim config; do
      shim=$prefix/$shim/containerd-shim-kata-v2 config=$prefix/share/defaults/kata-containers/$config
      if [ -x "$shim" ] && [ -e "$config" ]; then
        echo "$class$suffix $shim $config"
        found=yes
      fi
    done <<LIST
kata-qemu bin configuration-qemu.toml
kata-qemu-runtime-rs runtime-rs/bin runtime-rs/configuration-qemu-runtime-rs.toml
LIST
    [ -n "$found" ] || die "$prefix has no containerd-shim-kata-v2 with a configuration for QEMU: give the opt/kata of Kata's release archive"
  done
}

need_kata() {
  [ -n "${CLUSTER_KATA:-}" ] || die "this needs Kata. Unpack a kata-static archive from https://github.com/kata-containers/kata-containers/releases into /, and set CLUSTER_KATA=/opt/kata"
  kata_classes | cut -d' ' -f1
}

check_kata() {
  local repeated
  repeated=$(kata_classes | cut -d' ' -f1 | sort | uniq -d) || exit 1
  [ -z "$repeated" ] || die "two installations in CLUSTER_KATA have the same classes: give one a suffix, as in old=/opt/kata-3"
  if wants_journal && [ ! -x /lib/systemd/systemd-journald ]; then die "a journal needs Debian's package systemd"; fi
}

# kata_runtimes prints containerd's settings, as kata-deploy gives them.
kata_runtimes() {
  local class config
  kata_classes | while read -r class _ config; do
    cat <<TOML
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.$class]
runtime_type = "io.containerd.$class.v2"
privileged_without_host_devices = true
pod_annotations = ["io.katacontainers.*"]
container_annotations = ["io.kubernetes.container.terminationMessage*"]
options = {ConfigPath = "$config"}
TOML
  done
}

# containerd looks on its PATH for a name that it makes from runtime_type.
link_kata_shims() {
  local class shim
  mkdir -p "$node_dir/shims"
  kata_classes | while read -r class shim _; do ln -sf "$shim" "$node_dir/shims/containerd-shim-$class-v2"; done
  PATH=$node_dir/shims:$PATH
}

create_kata_classes() {
  local class
  kata_classes | while read -r class _; do
    kubectl create -f - <<YAML
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: $class}, handler: $class, overhead: {podFixed: {cpu: 250m, memory: 320Mi}}}
YAML
  done
}

# Kata's Go shim does not start without a syslog socket, and runtime-rs logs to the journal alone.
wants_journal() { [ -n "${CLUSTER_KATA:-}${CLUSTER_JOURNAL:-}" ]; }

# The journal and its sockets are in the node's own /run.
start_journal() {
  mkdir -p /run/systemd/journald.conf.d
  printf '%s\n' '[Journal]' Storage=volatile ReadKMsg=no Audit= RateLimitBurst=0 ForwardToSyslog=no ForwardToWall=no \
    >/run/systemd/journald.conf.d/node.conf
  if [ ! -s /etc/machine-id ]; then
    openssl rand -hex 16 >/run/machine-id
    mount --bind /run/machine-id /etc/machine-id
  fi
  supervise journald /lib/systemd/systemd-journald
  await test -S /run/systemd/journal/dev-log
  ln -s systemd/journal/dev-log /run/syslog
}

# The Go shim leaves a cgroup for each sandbox outside the cluster's own. The node's log says which are this cluster's.
remove_kata_cgroups() {
  local path
  for path in /sys/fs/cgroup/{,*/}kata_overhead/*/; do
    if [ -d "$path" ] && grep -qsF "$(basename "$path")" "$node_dir"/{containerd,crio}.log; then
      # kata_overhead itself goes with the last of them.
      rmdir "$path" "$(dirname "$path")" 2>/dev/null || true
    fi
  done
}
