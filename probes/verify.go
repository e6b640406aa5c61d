package probes

import (
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/kernels"
)

// check is a comparison whose outcome is read when the trial settles.
type check struct {
	label
	leg    verdict.Leg
	region device.Mem
	image  kernels.Image
	// origin is where the data starts in the region, and bytes how much of it is checked.
	origin, bytes int
	// kernel is the launch that compares; with none, the CPU does.
	kernel *device.Verify
	words  int
	// tally is set if the CPU has compared already.
	tally *kernels.Tally
	// cause is a check of the source, made only to tell whose fault a mismatch is.
	cause *check
}

func (t *trial) checkOf(leg verdict.Leg, b buffer, image kernels.Image) check {
	return check{
		label: t.label, leg: leg, region: b.whole, image: image,
		origin: guardBytes, bytes: b.size, words: b.whole.Len / 4,
	}
}

// verify checks, where it landed, that a buffer holds the pattern and that its guards are whole.
func (l *lane) verify(leg verdict.Leg, b buffer, p kernels.Pattern) {
	l.submit(l.t.checkOf(leg, b, b.holding(p)))
}

func (l *lane) submit(c check) {
	if c.region.Kind == device.OnDevice {
		l.launch(l.submitToGPU(c))
	} else {
		l.t.pending = append(l.t.pending, c)
	}
}

// submitToGPU queues a check that the returned kernel carries out.
func (l *lane) submitToGPU(c check) device.Verify {
	slot := l.q.firstSlot + l.q.checks%queueSlots
	l.q.checks++
	report := l.reports.Slice(slot*kernels.ReportBytes, kernels.ReportBytes)
	clear(report.Host)
	c.kernel = &device.Verify{Src: c.region, Image: c.image, Report: report, Slot: slot, Token: l.t.next() | 1}
	l.t.pending = append(l.t.pending, c)
	return *c.kernel
}

// settle waits for all lanes, reads the pending checks, and reports whether all passed.
func (t *trial) settle() bool {
	fault, against := t.firstFault()
	if fault != nil {
		against.addFault(*fault)
	}
	return fault == nil && t.err == nil
}

// firstFault takes the pending checks as a chain: what follows a fault is its effect, and does not count.
func (t *trial) firstFault() (first *verdict.Fault, against *score) {
	t.syncAll()
	pending := t.pending
	t.pending = nil
	if t.err != nil {
		return nil, nil
	}
	for _, c := range pending {
		fault := c.read()
		switch {
		case fault == nil && first == nil:
			c.score.VerifiedBytes += uint64(c.bytes)
		case fault == nil:
		case first == nil:
			first, against = fault, c.score
		case !fault.Silent:
			// A silent checker has no words to show, so they come from the next that has.
			fault.Leg, fault.Silent = first.Leg, true
			first = fault
		}
		if first != nil && first.Mismatches > 0 {
			break
		}
	}
	return first, against
}

func (c check) read() *verdict.Fault {
	fault := &verdict.Fault{Leg: c.leg, Path: c.path, Case: c.note, Bytes: c.bytes}
	var tally kernels.Tally
	switch {
	case c.tally != nil:
		tally = *c.tally
	case c.kernel == nil:
		tally = compareOnCPU(c.region.Host, c.image)
	default:
		var token uint64
		token, tally = kernels.Report(c.kernel.Report.Host).Read()
		if token != c.kernel.Token || tally.Checked != uint64(c.words) || (tally.Mismatches == 0) != (tally.Bits == 0) {
			fault.Leg, fault.Silent = verdict.Kernel, true
			return fault
		}
		// A kernel sees host memory across the link. The CPU tells which way the data went wrong.
		if tally.Mismatches > 0 && c.region.Kind != device.OnDevice {
			if landed := compareOnCPU(c.region.Host, c.image); landed.Mismatches > 0 {
				tally = landed
			} else {
				fault.Leg = verdict.HostToDevice
			}
		}
	}
	if tally.Mismatches == 0 {
		return nil
	}
	if c.cause != nil {
		if earlier := c.cause.read(); earlier != nil {
			return earlier
		}
	}
	fault.Mismatches, fault.FlippedBits = tally.Mismatches, verdict.Hex(tally.Bits)
	for _, sample := range tally.First {
		fault.First = append(fault.First, verdict.Word{
			Offset: sample.Index*4 - c.origin, Expected: verdict.Hex(c.image.Word(sample.Index)), Actual: verdict.Hex(sample.Actual),
		})
	}
	if c.region.Kind == device.OnDevice && len(tally.First) > 0 {
		fault.DeviceAddress = verdict.Hex(c.region.Addr + uint64(tally.First[0].Index*4))
	}
	return fault
}
