package probes_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/devicetest"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/inject"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/sim"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/kernels"
	"github.com/gpu-datapath/gpu-datapath-exporter/probes"
)

func TestSoundGPUsPass(t *testing.T) {
	eachForm(t, func(t *testing.T, b *bench, f form) {
		for _, result := range b.run(f, 2) {
			require.Equal(t, verdict.Pass, result.Status, result.Message)
			require.NoError(t, result.Validate())
		}
	})
}

func TestKernelsThatDoNotRunFail(t *testing.T) {
	eachForm(t, func(t *testing.T, b *bench, f form) {
		b.fault = inject.NoKernel.Fault()
		// The same seed as the run before: what that left in memory must not pass for this one.
		result := b.run(f, 1)[0]
		require.Equal(t, verdict.KernelNotRun, result.Reason, result.Message)
		require.Equal(t, verdict.Kernel, result.Faults[0].Leg)
		require.Empty(t, result.Paths)
	})
}

func TestReferenceSums(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, backend devicetest.Backend) {
		b := newBench(t, backend, false)
		require.Equal(t, &verdict.Reference{Elements: 2097152, Sum: 269221888}, b.run(form{"roundtrip", 1, verdict.Standard}, 1)[0].Reference)
		require.Equal(t, &verdict.Reference{Elements: 32768, Sum: 12204516, Text: "the little gpu man says you've got mail"}, b.run(form{"vadd", 1, verdict.Standard}, 1)[0].Reference)

		// The sum is of what came back: element 1 of the output, 0.75, becomes -0.75.
		strikeOnce(b, 2, func(inject.Transfer) inject.Damage {
			return inject.Damage{Kind: inject.Bitflip, Offset: 7, Length: 1, Mask: 0x80}
		})
		require.InDelta(t, 269221888-1.5, b.run(form{"roundtrip", 1, verdict.Standard}, 1)[0].Reference.Sum, 0)
	})
}

func TestRoundtripNamesEachLeg(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, backend devicetest.Backend) {
		b := newBench(t, backend, false)
		for i, leg := range []verdict.Leg{verdict.HostToDevice, verdict.DeviceToHost, verdict.HostToDevice, verdict.DeviceToHost, verdict.Memset, verdict.DeviceToHost} {
			strikeOnce(b, i+1, inject.Bitflip.Fault().Damage)
			require.Equal(t, leg, b.run(form{"roundtrip", 1, verdict.Standard}, 1)[0].Faults[0].Leg, "transfer %d", i+1)
		}
	})
}

func TestIgnoredWaitsFailOnlyTheChainsOrderedByEvents(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, backend devicetest.Backend) {
		b := newBench(t, backend, false)
		b.fault = inject.NoWait.Fault()
		for gpus := 1; gpus <= len(b.rigs); gpus++ {
			results := b.run(form{"peer_copy", gpus, verdict.Standard}, 1)
			require.Equal(t, []verdict.Coverage{{Unit: "chains_right", Covered: 8, Of: 16}}, results[0].Coverage)
			require.Equal(t, verdict.Pass, results[0].Control)
			for _, fault := range faultsOf(results) {
				require.Contains(t, fault.Case, "ordered by events")
			}
		}
	})
}

func TestSeedsReplayTheData(t *testing.T) {
	b := newBench(t, devicetest.Simulated(t, 1, sim.Scenario{}), false)
	b.fault = inject.Drop.Fault()
	words := func(seed uint64) []verdict.Word {
		return b.run(form{"memory", 1, verdict.Standard}, seed)[0].Faults[0].First
	}
	require.Equal(t, words(7), words(7))
	require.NotEqual(t, words(7), words(8))
}

// sabotaged changes kernels and copies on their way to a device.
type sabotaged struct {
	device.Device
	launch func(s device.Stream, kernel device.Kernel) error
	copy   func(s device.Stream, call device.Call, dst, src device.Mem) error
}

func (d sabotaged) Launch(s device.Stream, kernel device.Kernel) error {
	if d.launch == nil {
		return d.Device.Launch(s, kernel)
	}
	return d.launch(s, kernel)
}

func (d sabotaged) Copy(s device.Stream, call device.Call, dst, src device.Mem) error {
	if d.copy == nil {
		return d.Device.Copy(s, call, dst, src)
	}
	return d.copy(s, call, dst, src)
}

func runSabotaged(t *testing.T, probe string, level verdict.Level, sabotage func(d *sabotaged)) verdict.Result {
	backend := devicetest.Simulated(t, 1, sim.Scenario{})
	dev := sabotaged{Device: backend.Open(t, 0)}
	sabotage(&dev)
	sensor, err := backend.Monitor.Open(backend.GPUs[0].Identity)
	require.NoError(t, err)
	rig, err := probes.NewRig(dev, probes.Site{Sensor: sensor, Disturbed: func(bool) bool { return false }}, probes.All, false)
	require.NoError(t, err)
	result := probes.Named(probe).Run(context.Background(), probes.Options{Level: level}, rig).Results[0]
	require.NoError(t, rig.Close())
	require.Zero(t, backend.Monitor.(*sim.Node).Allocated(), "device memory has leaked")
	return result
}

func TestAWrongSumNamesItsSM(t *testing.T) {
	const block = 13
	result := runSabotaged(t, "vadd", verdict.Standard, func(d *sabotaged) {
		d.launch = func(s device.Stream, kernel device.Kernel) error {
			require.NoError(t, d.Device.Launch(s, kernel))
			if add, ok := kernel.(device.Add); ok {
				return d.Memset(s, add.Sum.Slice(block*kernels.BlockThreads*4+8, 4), 1)
			}
			return nil
		}
	})
	require.Equal(t, verdict.Kernel, result.Faults[0].Leg)
	require.Contains(t, result.Message, "on SM 5") // the simulator deals blocks to its 8 SMs in turn
}

func TestASourceThatWasWrittenWrongIsNotTheCopysFault(t *testing.T) {
	result := runSabotaged(t, "host_link", verdict.Standard, func(d *sabotaged) {
		d.copy = func(s device.Stream, call device.Call, dst, src device.Mem) error {
			if require.NoError(t, d.Sync(s)); call.Route == device.HtoD {
				src.Host[0] ^= 1
			}
			return d.Device.Copy(s, call, dst, src)
		}
	})
	require.Equal(t, verdict.DeviceToHost, result.Faults[0].Leg)
}

func TestACheckerThatSkipsWordsIsNoPass(t *testing.T) {
	result := runSabotaged(t, "memory", verdict.Standard, func(d *sabotaged) {
		d.launch = func(s device.Stream, kernel device.Kernel) error {
			if verify, ok := kernel.(device.Verify); ok {
				verify.Src.Len -= kernels.VectorBytes
				kernel = verify
			}
			return d.Device.Launch(s, kernel)
		}
	})
	require.Equal(t, verdict.KernelNotRun, result.Reason)
}

func TestAnOverrunFromGuardToGuardIsCaught(t *testing.T) {
	result := runSabotaged(t, "roundtrip", verdict.Standard, func(d *sabotaged) {
		d.copy = func(s device.Stream, call device.Call, dst, src device.Mem) error {
			if call.Route == device.DtoH {
				dst.Len++
			}
			return d.Device.Copy(s, call, dst, src)
		}
	})
	require.EqualValues(t, 1, result.Mismatches)
	require.Equal(t, 8<<20, result.Faults[0].First[0].Offset)
}

func TestTheSweepFindsAddressesThatAlias(t *testing.T) {
	var first device.Mem
	result := runSabotaged(t, "memory", verdict.Full, func(d *sabotaged) {
		d.launch = func(s device.Stream, kernel device.Kernel) error {
			// Writes to a later chunk also land in the first.
			if fill, ok := kernel.(device.Fill); ok && fill.Dst.Len == 32<<20 {
				first = fill.Dst
			} else if ok && first.Len > 0 {
				require.NoError(t, d.Device.Launch(s, device.Fill{Dst: first.Slice(4096, 16), Image: fill.Image}))
			}
			return d.Device.Launch(s, kernel)
		}
	})
	require.Equal(t, verdict.DeviceMemory, result.Faults[0].Leg)
	require.EqualValues(t, 4, result.Mismatches)
}

func TestCopyFailuresNameTheCallAndTheSize(t *testing.T) {
	broken := device.Call{Route: device.DtoH}
	for _, outcome := range []error{nil, device.Error{Call: "cuMemcpy", Code: 999}} {
		result := runSabotaged(t, "copy_api", verdict.Standard, func(d *sabotaged) {
			d.copy = func(s device.Stream, call device.Call, dst, src device.Mem) error {
				if call == broken && dst.Len == 5 {
					return outcome
				}
				return d.Device.Copy(s, call, dst, src)
			}
		})
		require.False(t, result.Status.Succeeded())
		require.Contains(t, result.Message, "cuMemcpyDtoHAsync of 5 bytes, device to pinned")
	}
}

func TestAcceptingNullIsTheDriversFault(t *testing.T) {
	result := runSabotaged(t, "copy_api", verdict.Full, func(d *sabotaged) {
		d.copy = func(s device.Stream, call device.Call, dst, src device.Mem) error {
			if src.Addr == 0 {
				return nil
			}
			return d.Device.Copy(s, call, dst, src)
		}
	})
	require.Equal(t, verdict.Error, result.Status)
	require.Contains(t, result.Message, "should give invalid-value")
}

func TestTheFullLevelSaysWhatItLeftOut(t *testing.T) {
	result := runSabotaged(t, "copy_api", verdict.Full, func(*sabotaged) {})
	require.Equal(t, verdict.Pass, result.Status)
	require.Contains(t, result.Coverage, verdict.Coverage{Unit: "large_copy_sizes", Covered: 0, Of: 3})
}

func TestAnErrorAtAnyStepIsNoPassAndLeaksNothing(t *testing.T) {
	for _, probe := range probes.Names() {
		for _, step := range []int{1, 2, 3, 5, 8} {
			result := runSabotaged(t, probe, verdict.Full, func(d *sabotaged) {
				d.launch = func(s device.Stream, kernel device.Kernel) error {
					if step--; step <= 0 {
						return device.Error{Call: "cuLaunchKernel", Code: 214}
					}
					return d.Device.Launch(s, kernel)
				}
			})
			require.Equal(t, verdict.ECCError, result.Reason, probe)
			require.Empty(t, result.Paths)
		}
	}
}

func TestRunningOutOfMemoryIsAnError(t *testing.T) {
	for _, probe := range probes.Names() {
		backend := devicetest.Simulated(t, 1, sim.Scenario{})
		b, tenant := newBench(t, backend, false), backend.Open(t, 0)
		free, err := tenant.FreeBytes()
		require.NoError(t, err)
		_, err = tenant.Alloc(device.OnDevice, int(free))
		require.NoError(t, err)
		for _, level := range []verdict.Level{verdict.Standard, verdict.Full} {
			require.Equal(t, verdict.OutOfMemory, b.run(form{probe, 1, level}, 1)[0].Reason, probe)
		}
	}
}

func TestLightRunsPublishNoFigures(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, backend devicetest.Backend) {
		b := newBench(t, backend, true)
		for probe := range strings.FieldsSeq("host_link memory") {
			b.fault = inject.Slow.Fault()
			result := b.run(form{probe, 1, verdict.Full}, 1)[0]
			require.Equal(t, verdict.Pass, result.Status, result.Message)
			require.Equal(t, verdict.Figures{Paths: []verdict.Rate{}}, result.Figures)
			require.Less(t, result.VerifiedBytes, uint64(32<<20))
			b.fault = inject.Bitflip.Fault()
			require.Equal(t, verdict.Fail, b.run(form{probe, 1, verdict.Full}, 1)[0].Status)
		}
	})
}
