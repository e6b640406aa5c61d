package sim

import (
	"time"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

const barLatency nanoseconds = 1000

const barWriteRate, barReadRate = 14e9, 0.8e9

// mapping implements device.Mapping. Like the CPU, it does not wait for streams.
type mapping struct {
	context *context
	mem     device.Mem
	data    []byte
}

func (c *context) Map(via device.Mapper, bytes int) (device.Mapping, error) {
	if reason := c.gpu.MapError[via]; reason != "" {
		return nil, verdict.Problemf(reason, "the simulated mapping fails")
	}
	mem, err := c.Alloc(device.OnDevice, bytes)
	if err != nil {
		return nil, err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	data, _, _ := c.resolve(mem, bytes)
	return mapping{c, mem, data}, nil
}

func (m mapping) Mem() device.Mem { return m.mem }
func (m mapping) Close() error    { return m.context.Free(m.mem) }

func (m mapping) Store(offset int, src []byte) (time.Duration, error) { return m.Write(offset, src) }

func (m mapping) Write(offset int, src []byte) (time.Duration, error) {
	return time.Duration(barLatency + moving(copy(m.data[offset:], src), barWriteRate)), nil
}

func (m mapping) Read(offset int, dst []byte) (time.Duration, error) {
	return time.Duration(barLatency + moving(copy(dst, m.data[offset:]), barReadRate)), nil
}
