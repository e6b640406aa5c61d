package device_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/devicetest"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/kernels"
)

// These tests hold the simulator to what the real driver does.

const long = 5 * time.Millisecond

type gpu struct {
	*require.Assertions
	device.Device
	t *testing.T
	s device.Stream
}

func onBoth(t *testing.T, test func(g gpu)) {
	devicetest.Each(t, func(t *testing.T, backend devicetest.Backend) { test(wrap(t, backend.Open(t, 0))) })
}

func wrap(t *testing.T, dev device.Device) gpu {
	g := gpu{Assertions: require.New(t), Device: dev, t: t}
	g.s = g.stream()
	// Loading a kernel on first use can wait for other streams.
	g.run(device.Delay{}, device.Fill{Dst: g.alloc(device.OnDevice, 16)})
	return g
}

func (g gpu) stream() device.Stream {
	s, err := g.NewStream()
	g.NoError(err)
	return s
}

func (g gpu) event() device.Event {
	e, err := g.NewEvent()
	g.NoError(err)
	return e
}

func (g gpu) alloc(kind device.Kind, size int) device.Mem {
	m, err := g.Alloc(kind, size)
	g.NoError(err)
	g.t.Cleanup(func() { g.NoError(g.Free(m)) })
	return m
}

func (g gpu) run(kernels ...device.Kernel) {
	for _, kernel := range kernels {
		g.NoError(g.Launch(g.s, kernel))
	}
	g.NoError(g.Sync(g.s))
}

func (g gpu) put(m device.Mem, data []byte) {
	host := g.alloc(device.Pinned, len(data))
	copy(host.Host, data)
	g.NoError(g.Copy(0, device.Call{Blocking: true}, m, host))
	g.NoError(g.Sync(device.DefaultStream))
}

func (g gpu) get(m device.Mem) []byte {
	host := g.alloc(device.Pageable, m.Len)
	g.NoError(g.Copy(0, device.Call{Blocking: true}, host, m))
	return bytes.Clone(host.Host)
}

func rendered(image kernels.Image, size int) []byte {
	data := make([]byte, size)
	image.Render(data, 0)
	return data
}

var patterns = []kernels.Pattern{
	{Seed: 1<<64 - 3},
	{Kind: kernels.Floats, Seed: 2, A: kernels.Term{Start: 5, Period: 1000, Step: 2}, B: kernels.Term{Period: 997, Step: 1}},
	{Kind: kernels.Floats, A: kernels.Term{Start: 1 << 40, Step: 1}, B: kernels.Term{Start: 7, Step: 1}},
	{Kind: kernels.Constant, Seed: 0xdeadbeef},
	{Kind: kernels.Text},
}

func TestKernelsAgreeWithTheirTwin(t *testing.T) {
	onBoth(t, func(g gpu) {
		random := rand.New(rand.NewPCG(1, 2))
		whole, report := g.alloc(device.OnDevice, 10<<20), g.alloc(device.Pinned, kernels.ReportBytes)
		for _, pattern := range patterns {
			for i, size := range []int{16, 4096, 16<<10 + 16, 100_000, 9<<20 + 48} {
				from := random.IntN(size)
				image := kernels.Image{Pattern: pattern, From: from, To: from + random.IntN(size-from+1), Inside: byte(i), Outside: 0x5a}
				m, wanted := whole.Slice(i%2*3, size), rendered(image, size)
				g.run(device.Fill{Dst: m, Image: image})
				g.True(bytes.Equal(wanted, g.get(m)), "fill of %d bytes with %+v", size, image)

				for _, wrongBytes := range []int{0, 1, 1000} {
					for range wrongBytes {
						wanted[random.IntN(size)] ^= 1 << random.IntN(8)
					}
					g.put(m, wanted)
					token := random.Uint64()
					g.run(device.Verify{Src: m, Image: image, Report: report, Slot: i, Token: token})
					gotToken, tally := kernels.Report(report.Host).Read()
					g.Equal(token, gotToken)
					g.Equal(image.Compare(wanted, 0), tally)
				}
			}
		}
	})
}

func TestChaseChecksWhatItReads(t *testing.T) {
	onBoth(t, func(g gpu) {
		host, report := g.alloc(device.Pinned, 4096), g.alloc(device.Pinned, kernels.ReportBytes)
		chase := device.Chase{Verify: device.Verify{Src: host, Image: kernels.Image{To: 4096}, Report: report, Token: 9}, Steps: 3}
		chase.Image.Seed = 77
		chase.Image.Render(host.Host, 0)
		g.run(chase)
		_, tally := kernels.Report(report.Host).Read()
		g.Equal(kernels.Tally{Checked: 3}, tally)

		host.Host[3] ^= 0x80
		g.run(chase)
		_, tally = kernels.Report(report.Host).Read()
		g.Equal(kernels.Tally{Checked: 3, Mismatches: 1, Bits: 1 << 31, First: []kernels.Sample{{Actual: binary.LittleEndian.Uint32(host.Host)}}}, tally)
	})
}

func TestMoveCopiesAnyLengthAndAlignment(t *testing.T) {
	onBoth(t, func(g gpu) {
		const room = 1 << 20
		src, dst := g.alloc(device.Pinned, room), g.alloc(device.OnDevice, room)
		kernels.Image{Pattern: patterns[0]}.Render(src.Host, 0)
		for _, c := range [][2]int{{0, 1}, {0, 4}, {0, 100_003}, {3, 70_000}, {16, room - 16}} {
			g.NoError(g.Memset(g.s, dst, 0))
			g.run(device.Move{Dst: dst.Slice(c[0], c[1]), Src: src})
			wanted := make([]byte, room)
			copy(wanted[c[0]:], src.Host[:c[1]])
			g.True(bytes.Equal(wanted, g.get(dst)), "offset and length %v", c)
		}
	})
}

func TestStreamsDeferTheirWork(t *testing.T) {
	onBoth(t, func(g gpu) {
		host := g.alloc(device.Pinned, 64)
		g.NoError(g.Launch(g.s, device.Delay{For: long}))
		g.NoError(g.Launch(g.s, device.Fill{Dst: host, Image: kernels.Image{Pattern: patterns[0]}}))
		g.Equal(make([]byte, 64), host.Host)
		g.NoError(g.Sync(g.s))
		g.Equal(rendered(kernels.Image{Pattern: patterns[0]}, 64), host.Host)
	})
}

func TestOnlyAWaitOrdersTwoStreams(t *testing.T) {
	onBoth(t, func(g gpu) {
		shared, seen := g.alloc(device.OnDevice, 64), g.alloc(device.Pinned, 64)
		consumer, filled := g.stream(), g.event()
		for i, wait := range []bool{false, true} {
			image := kernels.Image{Pattern: kernels.Pattern{Seed: uint64(100 * i)}}
			g.NoError(g.Launch(g.s, device.Delay{For: long}))
			g.NoError(g.Launch(g.s, device.Fill{Dst: shared, Image: image}))
			g.NoError(g.Record(g.s, filled))
			if wait {
				g.NoError(g.Wait(consumer, filled))
			}
			g.NoError(g.Copy(consumer, device.Call{Route: device.DtoH}, seen, shared))
			g.NoError(g.Sync(g.s))
			g.NoError(g.Sync(consumer))
			g.Equal(wait, bytes.Equal(rendered(image, 64), seen.Host))
		}
	})
}

func TestEventsTimeTheGPU(t *testing.T) {
	onBoth(t, func(g gpu) {
		start, end := g.event(), g.event()
		g.NoError(g.Record(g.s, start))
		g.NoError(g.Launch(g.s, device.Delay{For: long}))
		g.NoError(g.Record(g.s, end))
		_, err := g.Elapsed(start, end)
		g.True(device.Is(err, device.NotReady), err)
		g.NoError(g.Sync(g.s))
		elapsed, err := g.Elapsed(start, end)
		g.NoError(err)
		g.GreaterOrEqual(elapsed, long*99/100)
	})
}

func TestBadArgumentsAreRefusedAndHarmless(t *testing.T) {
	onBoth(t, func(g gpu) {
		m, null := g.alloc(device.OnDevice, 1<<20), device.Mem{Len: 64}
		data := rendered(kernels.Image{Pattern: patterns[0]}, m.Len)
		g.put(m, data)
		for _, route := range []device.Route{device.Generic, device.HtoD, device.DtoH, device.DtoD} {
			for _, call := range []device.Call{{Route: route}, {Route: route, Blocking: true}} {
				g.True(device.Is(g.Copy(g.s, call, null, m), device.InvalidValue), call)
				g.True(device.Is(g.Copy(g.s, call, m.Slice(0, 64), null), device.InvalidValue), call)
				g.NoError(g.Copy(g.s, call, device.Mem{}, device.Mem{}), call)
			}
		}
		g.True(device.Is(g.Copy(g.s, device.Call{Route: device.DtoD}, m.Slice(16, m.Len), m), device.InvalidValue), "past the end")
		g.NoError(g.Copy(g.s, device.Call{Route: device.DtoD}, m, m))
		g.NoError(g.Sync(g.s))
		g.True(bytes.Equal(data, g.get(m)))

		_, err := g.Alloc(device.OnDevice, 0)
		g.True(device.Is(err, device.InvalidValue), err)
		_, err = g.Alloc(device.OnDevice, 1<<44)
		g.Equal(verdict.OutOfMemory, verdict.ProblemOf(err).Reason)
	})
}

func TestSiblingContextsShareMemoryAndEvents(t *testing.T) {
	onBoth(t, func(a gpu) {
		sibling, err := a.Sibling()
		a.NoError(err)
		a.t.Cleanup(func() { a.NoError(sibling.Close()) })
		b := wrap(a.t, sibling)
		a.NoError(a.EnablePeer(b.Context()))

		image, filled := kernels.Image{Pattern: patterns[0]}, a.event()
		src, dst := a.alloc(device.OnDevice, 4096), b.alloc(device.OnDevice, 4096)
		a.True(device.Is(b.Record(b.s, filled), device.InvalidHandle), "an event belongs to its context")
		a.NoError(a.Launch(a.s, device.Delay{For: long}))
		a.NoError(a.Launch(a.s, device.Fill{Dst: src, Image: image}))
		a.NoError(a.Record(a.s, filled))
		a.NoError(b.Wait(b.s, filled))
		a.NoError(b.Copy(b.s, device.Call{Route: device.Peer}, dst, src))
		a.NoError(b.Sync(b.s))
		a.Equal(rendered(image, 4096), b.get(dst))
	})
}

func TestMappingsAreTheDevicesMemory(t *testing.T) {
	for name, via := range map[string]device.Mapper{"gdrcopy": device.GDRCopy, "vulkan": device.Vulkan} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(g gpu) {
				mapping, err := g.Map(via, 64<<10)
				if err != nil && verdict.ProblemOf(err).Reason.Status() == verdict.Skipped {
					g.t.Skip(err)
				}
				g.NoError(err)
				defer func() { g.NoError(mapping.Close()) }()
				data, back := rendered(kernels.Image{Pattern: patterns[0]}, 1008), make([]byte, 1008)
				_, err = mapping.Write(3, data)
				g.NoError(err)
				g.Equal(data, g.get(mapping.Mem().Slice(3, len(data))))
				g.put(mapping.Mem().Slice(5001, len(data)), data)
				_, err = mapping.Read(5001, back)
				g.NoError(err)
				g.Equal(data, back)
			})
		})
	}
}
