package sim

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
)

// context implements device.Device.
type context struct {
	*Node
	gpu           *gpu
	id            device.Context
	defaultStream *stream
	peers         map[device.Context]bool
	// fatal is returned by every call once the context has faulted.
	fatal device.Code
}

func (g *gpu) newContext() (device.Device, error) {
	if g.OpenError != 0 {
		return nil, device.Error{Call: "cuCtxCreate", Code: g.OpenError}
	}
	n := g.node
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.contexts++
	c := &context{Node: n, gpu: g, id: device.Context(n.contexts), peers: map[device.Context]bool{}}
	c.defaultStream = &stream{owner: c}
	return c, noteContext(n.scenario.Journal, g.identity.Index)
}

func (c *context) call(name string, work func() device.Code) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	code := c.fatal
	if code == 0 {
		code = work()
	}
	if code != 0 {
		return device.Error{Call: name, Code: code}
	}
	return nil
}

func (c *context) stream(s device.Stream) *stream {
	if s == device.DefaultStream {
		return c.defaultStream
	}
	return c.streams[s-1]
}

func (c *context) Info() device.Info {
	return device.Info{SMs: sms, L2Bytes: 50 << 20, MemoryBytes: modelBytes / shrink, Shrink: shrink}
}
func (c *context) Context() device.Context         { return c.id }
func (c *context) Sibling() (device.Device, error) { return c.gpu.newContext() }

func (c *context) NewStream() (s device.Stream, err error) {
	err = c.call("cuStreamCreate", func() device.Code {
		c.streams = append(c.streams, &stream{owner: c})
		s = device.Stream(len(c.streams))
		return 0
	})
	return s, err
}

func (c *context) NewEvent() (e device.Event, err error) {
	err = c.call("cuEventCreate", func() device.Code {
		e = device.Event(len(c.events))
		c.events = append(c.events, &event{owner: c})
		return 0
	})
	return e, err
}

func (c *context) Record(s device.Stream, e device.Event) error {
	return c.call("cuEventRecord", func() device.Code {
		if c.events[e].owner != c.stream(s).owner {
			return device.InvalidHandle
		}
		c.events[e].mark = &operation{}
		c.enqueue(c.stream(s), c.events[e].mark)
		return 0
	})
}

func (c *context) Wait(s device.Stream, e device.Event) error {
	return c.call("cuStreamWaitEvent", func() device.Code {
		c.enqueue(c.stream(s), &operation{after: c.events[e].mark})
		return 0
	})
}

func (c *context) Sync(s device.Stream) error {
	return c.call("cuStreamSynchronize", func() device.Code {
		c.drain(c.stream(s))
		return 0
	})
}

func (c *context) Elapsed(from, to device.Event) (elapsed time.Duration, err error) {
	err = c.call("cuEventElapsedTime", func() device.Code {
		start, end := c.events[from].mark, c.events[to].mark
		switch {
		case start == nil || end == nil:
			return device.InvalidHandle
		case !start.done || !end.done:
			return device.NotReady
		}
		elapsed = time.Duration(end.ended - start.ended + 0.5)
		return 0
	})
	return elapsed, err
}

func (c *context) EnablePeer(peer device.Context) error {
	return c.call("cuCtxEnablePeerAccess", func() device.Code {
		if c.gpu.NoPeers {
			return device.PeerUnsupported
		}
		c.peers[peer] = true
		return 0
	})
}

func (c *context) Copy(s device.Stream, call device.Call, dst, src device.Mem) error {
	return c.call(call.String(), func() device.Code {
		if dst.Len == 0 {
			return 0
		}
		if c.gpu.CopyError != 0 {
			c.fatal = c.gpu.CopyError
			return c.fatal
		}
		to, toOwner, toValid := c.resolve(dst, dst.Len)
		from, fromOwner, fromValid := c.resolve(src, dst.Len)
		if !toValid || !fromValid {
			return device.InvalidValue
		}
		c.gpu.copies++
		rate := c.rate(toOwner, fromOwner)
		if dst.Kind == device.Pageable || src.Kind == device.Pageable {
			rate /= 5
		}
		// The driver stages pageable memory, so the call is done with it on return.
		if src.Kind == device.Pageable && toOwner != nil {
			from = bytes.Clone(from)
		}
		if call.Blocking {
			s = device.DefaultStream
		}
		c.enqueue(c.stream(s), &operation{cost: moving(dst.Len, rate), effect: func() { copy(to, from) }})
		if call.Blocking && (toOwner == nil || src.Kind == device.Pinned) {
			c.drain(c.defaultStream)
		}
		return 0
	})
}

// rate is the modelled speed of a copy between two owners, where nil is the host.
func (c *context) rate(to, from *context) float64 {
	const efficiency = 0.87
	switch {
	case to == nil || from == nil:
	case to.gpu == from.gpu:
		return efficiency * memoryRate / 2
	case from.gpu.NVLinkRate(to.gpu.identity) > 0:
		return efficiency * min(from.gpu.NVLinkRate(to.gpu.identity), to.gpu.NVLinkRate(from.gpu.identity))
	}
	return efficiency * c.gpu.GPU.Link.Rate() * c.gpu.HostRate
}

func (c *context) Memset(s device.Stream, dst device.Mem, word uint32) error {
	return c.call("cuMemsetD32Async", func() device.Code {
		data, _, valid := c.resolve(dst, dst.Len)
		if !valid {
			return device.InvalidValue
		}
		c.enqueue(c.stream(s), &operation{cost: moving(dst.Len, memoryRate), effect: func() {
			for ; len(data) >= 4; data = data[4:] {
				binary.LittleEndian.PutUint32(data, word)
			}
		}})
		return 0
	})
}
