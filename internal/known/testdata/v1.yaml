version: 1
known:
  - rule: node-leak
    signature: socket /run/containerd/s/<id>
  - rule: raw-signal-exit
    until: 2027-03-31
    link: https://github.com/kata-containers/kata-containers/issues/9776
  - rule: check-failed
    scenario: exec-stdin
    class: kata-qemu
    message: expected 20000 numbered lines, saw 18235
    rate: 75%
  - rule: unexpected-exit
    message: 255
    rate: 0.02
    until: 2027-03-30
