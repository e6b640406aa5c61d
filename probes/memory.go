package probes

import (
	"fmt"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/kernels"
)

const (
	// minMemoryBytes is long enough to time on the fastest memory.
	minMemoryBytes = 128 * mib
	// A sweep takes memory in chunks between these sizes, and leaves the driver a share of it.
	maxChunkBytes, minChunkBytes = 4096 * mib, 16 * mib
	sweepReserveShare            = 200
	sweepPatterns                = 4
)

// memory measures device memory on buffers that the L2 cache cannot hold.
func memory(t *trial, gpu *lane) {
	size := gpu.scaled(max(device.RoundUp(gpu.device.Info().L2Bytes*5/2, mib), minMemoryBytes))
	limit := gpu.Sensor.MemoryRate()
	here := end{gpu, device.OnDevice}
	// Nothing outside a GPU competes for its memory.
	t.judge(half, func(bool) bool { return false }, func() {
		// A copy reads and writes each byte.
		t.publish(verdict.D2D, t.measure(route{path: verdict.D2D, from: here, to: here, size: size, mover: gpu}), limit/2)
		readAndWrite(t, gpu, size, limit)
	})
	if t.full() {
		sweep(t, gpu, limit)
	}
}

func readAndWrite(t *trial, gpu *lane, size int, limit float64) {
	defer t.scope()()
	b := gpu.buffer(device.OnDevice, size)
	var p kernels.Pattern
	t.path = verdict.MemoryWrite
	writes := t.sample(size, func() func() float64 {
		p = t.pattern()
		gpu.poison(b, p)
		seconds := gpu.time(func() {
			gpu.launch(device.Fill{Dst: b.data(), Image: kernels.Image{Pattern: p.Skip(guardBytes), To: size}})
		})
		gpu.verify(verdict.DeviceMemory, b, p)
		return seconds
	})
	if writes == (rate{}) {
		return
	}
	t.publish(verdict.MemoryWrite, writes, limit)
	t.path = verdict.MemoryRead
	t.publish(verdict.MemoryRead, t.sample(size, func() func() float64 {
		return gpu.time(func() { gpu.verify(verdict.DeviceMemory, b, p) })
	}), limit)
}

// sweep writes all free memory before it reads any, so that addresses that alias
// each other show. Each pattern is followed by its complement, so every bit holds both values.
func sweep(t *trial, gpu *lane, limit float64) {
	defer t.scope()()
	chunks, covered := takeFreeMemory(t, gpu)
	images := make([]kernels.Image, len(chunks))
	for pass := range sweepPatterns {
		t.path = verdict.SweepWrite
		seconds := gpu.time(func() {
			for i, chunk := range chunks {
				if images[i] = images[i].Inverted(); pass%2 == 0 {
					images[i] = kernels.Image{Pattern: t.pattern(), To: chunk.Len}
				}
				gpu.launch(device.Fill{Dst: chunk, Image: images[i]})
			}
		})
		if !t.settle() {
			return
		}
		writing, reading := seconds(), 0.0
		t.path = verdict.SweepRead
		for i, chunk := range chunks {
			t.note = fmt.Sprintf("pattern %d, chunk %d", pass+1, i+1)
			c := check{label: t.label, leg: verdict.DeviceMemory, region: chunk, image: images[i], bytes: chunk.Len, words: chunk.Len / 4}
			seconds := gpu.time(func() { gpu.submit(c) })
			if !t.settle() {
				t.score.failedPaths = append(t.score.failedPaths, verdict.SweepWrite)
				return
			}
			reading += seconds()
		}
		t.publish(verdict.SweepWrite, rateOf(covered, writing), limit)
		t.publish(verdict.SweepRead, rateOf(covered, reading), limit)
	}
}

func takeFreeMemory(t *trial, gpu *lane) (chunks []device.Mem, covered int) {
	free, err := gpu.device.FreeBytes()
	t.fail(err)
	wanted := int(free - free/sweepReserveShare)
	for size := gpu.scaled(maxChunkBytes); size >= gpu.scaled(minChunkBytes) && t.ok(); {
		if covered+size > wanted {
			size /= 2
			continue
		}
		switch chunk, release, err := gpu.alloc(device.OnDevice, size); {
		case err == nil:
			t.release.Push(release)
			chunks, covered = append(chunks, chunk), covered+size
		case device.Is(err, device.OutOfMemory):
			size /= 2
		default:
			t.fail(err)
		}
	}
	t.score.cover("free_device_bytes", covered, int(free))
	return chunks, covered
}
