package room

import "testing"

func TestNodeHoldsThePodsWhoseVMsFit(t *testing.T) {
	const mib, gib = 1 << 20, 1 << 30
	const overhead = 320 * mib
	for _, test := range []struct {
		name  string
		vm    VM
		free  *FreeMemory
		pods  int
		bound Bound
	}{
		{name: "no VM", pods: 110, bound: MaxPods},
		{name: "the default /dev/shm", vm: VM{Memory: 2 * gib, Backing: SharedMemory}, pods: 64, bound: SharedMemory},
		{name: "a small /dev/shm", vm: VM{Memory: 2 * gib, Backing: SharedMemory}, free: &FreeMemory{SharedMemory: 21 * gib}, pods: 10, bound: SharedMemory},
		{name: "a large /dev/shm", vm: VM{Memory: 4 * gib, Backing: SharedMemory}, free: &FreeMemory{SharedMemory: 256 * gib}, pods: 59, bound: VMMemory},
		{name: "a host's share above the overhead", vm: VM{Memory: 3 * gib, HostMemory: gib}, pods: 64, bound: VMMemory},
		{name: "an overhead that covers the guest's share", vm: VM{Memory: 4*gib + 256*mib, MemoryLimit: 4 * gib}, pods: 56, bound: VMMemory},
		{name: "huge pages", vm: VM{Memory: 2 * gib, Backing: HugePages}, free: &FreeMemory{HugePages: 9 * gib}, pods: 4, bound: HugePages},
		{name: "small VMs", vm: VM{Memory: 512 * mib, Backing: SharedMemory}, pods: 110, bound: MaxPods},
	} {
		node := Node{Allocatable: Resources{MilliCPU: 64000, Memory: 256 * gib, Pods: 110}, FreeMemory: test.free}
		pod := test.vm.Takes(Resources{MilliCPU: 255, Memory: overhead + 10*mib, Pods: 1}, overhead)
		if pods, bound := node.ForVMs(node.Free()).Fits(pod); pods != test.pods || bound != test.bound {
			t.Errorf("%s: %d pods by %s, want %d by %s", test.name, pods, bound, test.pods, test.bound)
		}
	}
}

func TestVMForAnotherLimit(t *testing.T) {
	const mib = 1 << 20
	if got := (VM{Memory: 544 * mib, MemoryLimit: 512 * mib}).ForLimit(2048 * mib); got.Memory != 2080*mib {
		t.Errorf("got %+v", got)
	}
	if got := (VM{}).ForLimit(mib); got != (VM{}) {
		t.Errorf("a pod with no VM got %+v", got)
	}
}

func TestLargerOverheadNeverMakesAPodSmaller(t *testing.T) {
	const mib = 1 << 20
	for _, vm := range []VM{{Memory: 3072 * mib, MemoryLimit: 1024 * mib}, {Memory: 544 * mib, MemoryLimit: 512 * mib, HostMemory: 200 * mib}} {
		least := max(vm.HostMemory, 128*mib)
		for overhead := int64(0); overhead < 4096*mib; overhead += mib {
			share := vm.HostShare(overhead)
			if share < least {
				t.Fatalf("%+v with an overhead of %d MiB has a host's share of %d", vm, overhead/mib, share/mib)
			}
			least = share
		}
	}
}
