package probes

import (
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/kernels"
)

const roundtripBytes = 8 * mib

// roundtrip sends floats to the GPU, adds 0.5 to each, and brings them back. Then it reads back a memset.
func roundtrip(t *trial, gpu *lane) {
	hostIn, hostOut := gpu.buffer(device.Pinned, roundtripBytes), gpu.buffer(device.Pinned, roundtripBytes)
	in, out := gpu.buffer(device.OnDevice, roundtripBytes), gpu.buffer(device.OnDevice, roundtripBytes)

	run := func(note string, input kernels.Pattern) bool {
		t.note = note
		output := input
		output.Seed += 2 // quarters
		gpu.fill(hostIn, input)
		gpu.transfer(in, hostIn, input)
		gpu.poison(out, output)
		gpu.launch(device.AddHalf{Dst: out.data(), Src: in.data()})
		gpu.verify(verdict.Kernel, out, output)
		gpu.transfer(hostOut, out, output)
		return t.settle()
	}
	passed := run("reference input", floats(ramp(1024, 1)))
	if t.err == nil {
		t.score.Reference = &verdict.Reference{Elements: roundtripBytes / 4, Sum: sumOf(hostOut)}
	}
	if !passed || !run("seeded input", floats(t.seededFloats())) {
		return
	}

	t.note = "memset"
	word := uint32(t.next())
	constant := kernels.Pattern{Kind: kernels.Constant, Seed: uint64(word)}
	gpu.poison(out, constant)
	gpu.enqueue(func(s device.Stream) error { return gpu.device.Memset(s, out.data(), word) })
	gpu.verify(verdict.Memset, out, constant)
	gpu.transfer(hostOut, out, constant)
	t.settle()
}
