package probes

import (
	"encoding/binary"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/kernels"
)

const (
	referenceElements = 32768
	// blocksPerSM is twice what an SM holds at once, so that every SM gets some.
	blocksPerSM = 16
)

// vadd reads a message that a kernel wrote, then adds vectors on every SM.
func vadd(t *trial, gpu *lane) {
	reference := &verdict.Reference{Elements: referenceElements}
	t.score.Reference = reference
	reference.Text = readMail(t, gpu)

	t.note = "reference input"
	reference.Sum, _ = addVectors(t, gpu, referenceElements, ramp(1000, 2), ramp(997, 1))
	if t.score.faults > 0 {
		return
	}
	t.note = "seeded input"
	sms := gpu.device.Info().SMs
	_, reached := addVectors(t, gpu, sms*blocksPerSM*kernels.BlockThreads, t.seededFloats(), t.seededFloats())
	t.score.cover("sms", reached, sms)
}

func readMail(t *trial, gpu *lane) string {
	t.note = "message"
	text := kernels.Pattern{Kind: kernels.Text}
	mail, host := gpu.buffer(device.OnDevice, len(kernels.Message)), gpu.buffer(device.Pinned, len(kernels.Message))
	gpu.poison(mail, text)
	gpu.launch(device.Mail{Dst: mail.data()})
	gpu.verify(verdict.Kernel, mail, text)
	gpu.transfer(host, mail, text)
	t.settle()

	printable := []byte(string(host.data().Host))
	for i, c := range printable {
		if c < ' ' || c > '~' {
			printable[i] = '?'
		}
	}
	return string(printable)
}

// addVectors returns the sum of what came back, and the number of SMs that took part.
func addVectors(t *trial, gpu *lane, elements int, termA, termB kernels.Term) (total float64, sms int) {
	defer t.scope()()
	send := func(term kernels.Term) device.Mem {
		host, onDevice := gpu.buffer(device.Pinned, elements*4), gpu.buffer(device.OnDevice, elements*4)
		gpu.fill(host, floats(term))
		gpu.transfer(onDevice, host, floats(term))
		return onDevice.data()
	}
	a, b := send(termA), send(termB)
	sum, hostSum := gpu.buffer(device.OnDevice, elements*4), gpu.buffer(device.Pinned, elements*4)
	blocks := elements / kernels.BlockThreads
	blockSMs := gpu.buffer(device.Pinned, blocks*4).data()
	smOf := func(block int) int { return int(binary.LittleEndian.Uint32(blockSMs.Host[block*4:])) }

	wanted := kernels.Pattern{Kind: kernels.Floats, A: termA, B: termB}
	gpu.poison(sum, wanted)
	gpu.launch(device.Add{Sum: sum.data(), A: a, B: b, BlockSMs: blockSMs})
	gpu.verify(verdict.Kernel, sum, wanted)
	gpu.transfer(hostSum, sum, wanted)

	fault, _ := t.firstFault()
	if t.err != nil {
		return 0, 0
	}
	if fault != nil {
		if fault.Leg == verdict.Kernel && !fault.Silent && len(fault.First) > 0 {
			if offset := fault.First[0].Offset; offset >= 0 && offset < sum.size {
				fault.SM = new(smOf(offset / 4 / kernels.BlockThreads))
			}
		}
		t.score.addFault(*fault)
		return sumOf(hostSum), 0
	}
	reached := map[int]bool{}
	for block := range blocks {
		reached[smOf(block)] = true
	}
	return sumOf(hostSum), len(reached)
}
