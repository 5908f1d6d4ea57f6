# A workflow for Kata's own repository. Its caller passes the kata-deploy image, as for the other Kubernetes tests.
# Set the variables PODCHURN_REPOSITORY (OWNER/NAME) and PODCHURN_REF.
name: CI | Run podchurn
on:
  workflow_call:
    inputs:
      registry: {type: string, required: true}
      repo: {type: string, required: true}
      tag: {type: string, required: true}
      commit-hash: {type: string, required: false}
      nightly: {type: boolean, default: false}

permissions: {}

jobs:
  podchurn:
    strategy:
      fail-fast: false
      matrix:
        vmm: [qemu, qemu-runtime-rs]
    runs-on: ubuntu-24.04
    # A step's own timeout would also cancel the Action's clean-up and upload. A hosted runner allows 6 hours.
    timeout-minutes: ${{ inputs.nightly && 350 || 60 }}
    permissions:
      contents: read
    env:
      DOCKER_REGISTRY: ${{ inputs.registry }}
      DOCKER_REPO: ${{ inputs.repo }}
      DOCKER_TAG: ${{ inputs.tag }}
      KATA_HYPERVISOR: ${{ matrix.vmm }}
      KATA_HOST_OS: ubuntu
      KUBERNETES: vanilla
      K8S_TEST_HOST_TYPE: baremetal-no-attestation
      CONTAINER_ENGINE: containerd
      CONTAINER_ENGINE_VERSION: latest
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v6
        with:
          ref: ${{ inputs.commit-hash }}
          persist-credentials: false
      - uses: actions/checkout@v6
        with:
          repository: ${{ vars.PODCHURN_REPOSITORY }}
          ref: ${{ vars.PODCHURN_REF }}
          path: podchurn
          persist-credentials: false

      # A runner's own tools leave so little of its disk that the node may report DiskPressure.
      - run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet

      - name: Start a cluster with Kata
        timeout-minutes: 30
        run: |
          for step in deploy-k8s deploy-kata; do
            bash tests/integration/kubernetes/gha-run.sh "$step"
          done

      - name: Churn for a pull request
        if: ${{ !inputs.nightly }}
        uses: ./podchurn
        with:
          name: podchurn-${{ matrix.vmm }}
          config: |
            runtime-class: kata-${{ matrix.vmm }}
            qps: auto
            duration: 4m

      - name: Soak for a night
        if: inputs.nightly
        uses: ./podchurn
        with:
          name: podchurn-${{ matrix.vmm }}
          history: "true"
          config: |
            runtime-class: kata-${{ matrix.vmm }}
            qps: auto
            duration: 4h
            node-agent: true
