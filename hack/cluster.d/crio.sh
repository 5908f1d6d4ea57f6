# Runs a node on a CRI-O that is already installed, in place of containerd. Sourced by hack/cluster.
# shellcheck shell=bash disable=SC2154

# CRI-O's default. Its name makes the kubelet read statistics as it does on any node with CRI-O.
crio_socket=/var/run/crio/crio.sock

# Kata cannot share a container's root with the guest if the storage folder is a private mount.
crio_storage_option=overlay.skip_mount_home=true

# A node that is up is asked by its files, so that later commands need no CLUSTER_CRIO.
runs_crio() { [ -e "$node_dir/crio.conf" ]; }

check_crio() {
  local program
  [ -n "${CLUSTER_CRIO:-}" ] || return 0
  [[ $CLUSTER_CRIO =~ ^/[[:alnum:]/._+-]+$ ]] ||
    die "CLUSTER_CRIO is '$CLUSTER_CRIO': give an absolute path with no special character, as in CLUSTER_CRIO=/usr/local"
  [ -z "${CLUSTER_CONTAINERD:-}" ] || die "a node has one runtime: set CLUSTER_CRIO or CLUSTER_CONTAINERD, not both"
  for program in crio pinns; do
    [ -x "$CLUSTER_CRIO/bin/$program" ] ||
      die "$CLUSTER_CRIO has no bin/$program: set CLUSTER_CRIO to the folder that CRI-O is installed in, such as /usr/local"
  done
}

has_cap_sys_resource() {
  local bit=24 bounding_set
  bounding_set=$(awk '$1 == "CapBnd:" { print $2 }' /proc/self/status)
  ((0x$bounding_set >> bit & 1))
}

# With version 2, CRI-O sees for itself whether there is one.
lacks_hugetlb_cgroup() { [ ! -e /sys/fs/cgroup/cgroup.controllers ] && [ ! -d /sys/fs/cgroup/hugetlb ]; }

write_crio_config() {
  local runc=/usr/sbin/runc handler
  if ! has_cap_sys_resource || lacks_hugetlb_cgroup; then runc=$self.d/restricted-runc; fi
  mkdir -p "$node_dir/crio.conf.d"
  {
    cat <<TOML
[crio]
root = "$node_dir/storage"
runroot = "/run/containers/storage"
storage_driver = "overlay"
storage_option = ["$crio_storage_option"]
clean_shutdown_file = "$node_dir/crio.shutdown"
[crio.api]
listen = "$crio_socket"
[crio.image]
pause_image = "$image"
pause_command = ""
namespaced_auth_dir = "$node_dir/auth"
signature_policy_dir = "$node_dir/policies"
[crio.network]
network_dir = "$node_dir/cni"
plugin_dirs = ["/usr/lib/cni"]
[crio.runtime]
default_runtime = "runc"
cgroup_manager = "cgroupfs"
apparmor_profile = "unconfined"
pinns_path = "$CLUSTER_CRIO/bin/pinns"
hooks_dir = []
irqbalance_config_restore_file = "disable"
TOML
    for handler in runc standin; do
      cat <<TOML
[crio.runtime.runtimes.$handler]
runtime_path = "$runc"
runtime_root = "/run/runc"
monitor_path = "/usr/bin/conmon"
monitor_cgroup = "pod"
TOML
    done
    crio_kata_runtimes
  } >"$node_dir/crio.conf"
}

# crio_kata_runtimes prints CRI-O's settings, as kata-deploy gives them.
crio_kata_runtimes() {
  local class shim config
  kata_classes | while read -r class shim config; do
    cat <<TOML
[crio.runtime.runtimes.$class]
runtime_path = "$shim"
runtime_type = "vm"
runtime_root = "/run/vc"
runtime_config_path = "$config"
privileged_without_host_devices = true
TOML
  done
}

# copy_to_crio INIT-PID TAG ARCHIVE runs among the node's mounts, where the storage has its locks.
copy_to_crio() {
  nsenter --mount --pid -t "$1" skopeo --insecure-policy copy --quiet "docker-archive:$3" \
    "containers-storage:[overlay@$node_dir/storage+/run/containers/storage:$crio_storage_option]$2"
}

start_crio() {
  # skopeo and CRI-O keep a cache here, wherever their storage is.
  mkdir -p /var/lib/containers
  mount -t tmpfs tmpfs /var/lib/containers
  copy_to_crio $$ "$image" "$dir/busybox.tar"
  supervise crio "$CLUSTER_CRIO/bin/crio" --config "$node_dir/crio.conf" --config-dir "$node_dir/crio.conf.d"
  await test -S "$crio_socket"
}
