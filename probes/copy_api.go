package probes

import (
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

const (
	copyThreads     = 10
	threadCopyBytes = 256 * kib
	// offsetRoom is more than any offset at which a case starts.
	offsetRoom = 16
)

var (
	smallCopies = []int{0, 1, 5, 10, 100, kib, 10 * kib, 100 * kib}
	largeCopies = []int{10 * mib, 100 * mib, 1024 * mib}
)

// copyAPI tries the driver's copy calls on every kind of memory, at sizes and offsets that take different paths in it.
func copyAPI(t *trial, gpu *lane) {
	largest := mib
	var large []int
	if t.full() {
		large = largeCopiesThatFit(t, gpu)
		largest = slices.Max(append(large, mib))
	}
	endScope := t.scope()
	m := newMatrix(gpu, largest)
	for _, c := range m.cases() {
		for _, size := range smallCopies {
			c.at(0, 0, size).run(gpu)
			c.at(3, 1, size).run(gpu)
		}
		for _, size := range append([]int{mib}, large...) {
			c.at(0, 0, size).run(gpu)
		}
		c.at(0, 0, 10*kib).runHalf(gpu)
	}
	onDefault := t.lane(gpu.Rig, defaultQueue)
	for _, c := range m.cases() {
		if !c.call.Blocking {
			c.remark = ", on the default stream"
			c.at(0, 0, 10*kib).run(onDefault)
		}
	}
	for _, call := range calls(device.DtoD) {
		copyCase{call: call, dst: m.onDevice[0], src: m.onDevice[0]}.at(0, 0, 10*kib).runOntoItself(gpu)
	}
	if t.full() {
		refuseNull(t, gpu, m)
	}
	endScope()
	if t.full() {
		copyFromThreads(t, gpu)
	}
}

// largeCopiesThatFit leaves out sizes of which two do not fit in host memory, and two on the device.
func largeCopiesThatFit(t *trial, gpu *lane) (sizes []int) {
	free, err := gpu.device.FreeBytes()
	t.fail(err)
	for _, size := range largeCopies {
		size = gpu.scaled(size)
		fits := 2*size <= t.HostBytes && 3*size <= int(free)
		if fits {
			sizes = append(sizes, size)
		}
		t.score.count("large_copy_sizes", fits)
	}
	return sizes
}

// copyAPIBetween tries the device-to-device calls from one GPU to another.
func copyAPIBetween(t *trial, from, to *lane) {
	defer t.scope()()
	src, dst := from.buffer(device.OnDevice, mib+offsetRoom), to.buffer(device.OnDevice, mib+offsetRoom)
	for _, call := range calls(device.DtoD) {
		c := copyCase{call: call, dst: dst, src: src}
		for _, size := range []int{5, 10 * kib, mib} {
			c.at(0, 0, size).runBetween(from, to)
		}
		c.at(3, 1, 10*kib).runBetween(from, to)
	}
}

// refuseNull checks that each call rejects a NULL side, and works afterwards.
func refuseNull(t *trial, gpu *lane, m matrix) {
	const size = 100
	null := device.Mem{Len: size}
	for _, c := range m.cases() {
		c = c.at(0, 0, size)
		for _, sides := range [][2]device.Mem{{null, c.src.data()}, {c.dst.data(), null}, {null, null}} {
			if !t.ok() {
				return
			}
			if err := gpu.device.Copy(gpu.q.stream, c.call, sides[0], sides[1]); !device.Is(err, device.InvalidValue) {
				t.fail(verdict.Problemf(verdict.DriverError, "%v of %d bytes from %#x to %#x should give invalid-value, and gave %v", c.call, size, sides[1].Addr, sides[0].Addr, err))
			}
		}
		c.remark = ", after NULL arguments"
		if c.run(gpu); t.err != nil && t.ctx.Err() == nil {
			t.err = verdict.Problemf(verdict.DriverError, "after %v with NULL arguments: %s", c.call, verdict.ProblemOf(t.err).Detail)
		}
	}
}

// copyFromThreads makes every call from several OS threads at once.
func copyFromThreads(t *trial, gpu *lane) {
	var threads sync.WaitGroup
	start := make(chan struct{})
	forks := make([]*trial, copyThreads)
	for i := range forks {
		m := newMatrix(gpu, threadCopyBytes)
		forks[i] = t.fork()
		own := forks[i].lane(gpu.Rig, threadQueue+i)
		threads.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			<-start
			for _, c := range m.cases() {
				c.remark = fmt.Sprintf(", on thread %d", i+1)
				c.at(0, 0, threadCopyBytes).run(own)
			}
		})
	}
	close(start)
	threads.Wait()
	for _, fork := range forks {
		t.join(fork)
	}
}
