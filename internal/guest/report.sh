# shellcheck shell=sh
# Prints what an unprivileged container sees of its kernel, as one line of KEY=VALUE words.
report() {
  echo "kernel=$(uname -r) boot=$(cat /proc/sys/kernel/random/boot_id)"
  # MemTotal leaves out what the kernel reserved at its boot. The zones count both, in pages.
  awk '
    FILENAME == "/proc/uptime" { printf "uptime=%s\n", $1 }
    $1 == "MemTotal:" { total = $2 }
    $1 == "MemAvailable:" { printf "available=%s\n", $2 }
    $1 == "present" { present += $2 }
    $1 == "managed" { managed += $2 }
    $1 == "cpu" && FILENAME == "/proc/stat" { printf "busy=%.0f\n", $2 + $3 + $4 + $7 + $8 }
    $1 ~ /^cpu[0-9]/ { cpus++ }
    $3 == "virtiofs" { virtiofs = 1 }
    END { printf "cpus=%d virtiofs=%d memory=%.0f\n", cpus, virtiofs, managed ? total * present / managed : 0 }
  ' /proc/uptime /proc/meminfo /proc/stat /proc/mounts /proc/zoneinfo
  blocks=/sys/devices/system/memory
  echo "offline=$(cat $blocks/memory*/state | grep -c offline) block=0x$(cat $blocks/block_size_bytes)"
  echo "vendor=$(cat /sys/class/dmi/id/sys_vendor)"
}
report 2>/dev/null | tr '\n' ' '
