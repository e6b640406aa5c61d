package sim

import (
	"errors"
	"slices"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
)

// deviceBase is the first device address, far from any that the host uses.
const deviceBase = 1 << 44

// addressSpace holds the node's device allocations.
type addressSpace struct {
	allocations []*allocation
	used        uint64
}

type allocation struct {
	address uint64
	backing device.Mem
	owner   *context
}

// resolve returns the bytes of m, and their context if they are device memory.
func (a *addressSpace) resolve(m device.Mem, length int) (data []byte, owner *context, ok bool) {
	if m.Kind != device.OnDevice {
		return m.Host[:length], nil, true
	}
	for _, found := range a.allocations {
		if offset := m.Addr - found.address; m.Addr >= found.address && offset+uint64(length) <= uint64(found.backing.Len) {
			return found.backing.Host[offset:][:length], found.owner, true
		}
	}
	return nil, nil, false
}

func (g *gpu) freeBytes() int { return modelBytes/shrink - g.allocated }

func (c *context) FreeBytes() (free uint64, err error) {
	err = c.call("cuMemGetInfo", func() device.Code {
		free = uint64(c.gpu.freeBytes())
		return 0
	})
	return free, err
}

func (c *context) Alloc(kind device.Kind, bytes int) (m device.Mem, err error) {
	if kind != device.OnDevice {
		return device.AllocHost(kind, bytes)
	}
	err = c.call("cuMemAlloc", func() device.Code {
		if bytes == 0 {
			return device.InvalidValue
		}
		if bytes > c.gpu.freeBytes() {
			return device.OutOfMemory
		}
		backing, err := device.AllocHost(device.Pageable, bytes)
		if err != nil {
			return device.OutOfMemory
		}
		const alignment = 4096
		m = device.Mem{Addr: deviceBase + c.used, Len: bytes, Owner: c.Context()}
		c.used += uint64(bytes/alignment+1) * alignment
		c.allocations = append(c.allocations, &allocation{m.Addr, backing, c})
		c.gpu.allocated += bytes
		return 0
	})
	return m, err
}

func (c *context) Free(m device.Mem) error {
	if m.Kind != device.OnDevice {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.drainAll()
		return device.FreeHost(m)
	}
	return c.release(func(a *allocation) bool { return a.address == m.Addr })
}

func (c *context) Close() error {
	return c.release(func(a *allocation) bool { return a.owner == c })
}

func (c *context) release(chosen func(*allocation) bool) (err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.drainAll()
	c.allocations = slices.DeleteFunc(c.allocations, func(a *allocation) bool {
		if !chosen(a) {
			return false
		}
		a.owner.gpu.allocated -= a.backing.Len
		err = errors.Join(err, device.FreeHost(a.backing))
		return true
	})
	return err
}

// Allocated returns the bytes of device memory in use on all GPUs.
func (n *Node) Allocated() (bytes int) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	for _, g := range n.gpus {
		bytes += g.allocated
	}
	return bytes
}
