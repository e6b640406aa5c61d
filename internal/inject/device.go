package inject

import (
	"errors"
	"math"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
)

const (
	// misplaceBytes is less than a buffer's guard, so a misplaced transfer stays in our own memory.
	misplaceBytes = 16
	// slowRepeats is how often a slow transfer runs.
	slowRepeats = 4
)

// Wrap returns a device with a fault, which the caller may change between probes.
func Wrap(inner device.Device, fault *Fault) device.Device { return faulty{inner, fault} }

type faulty struct {
	device.Device
	fault *Fault
}

// strike runs a transfer with its damage. move copies the first length bytes
// to shift bytes into the destination, and flip changes bytes that have landed.
func (f *Fault) strike(t Transfer, move func(shift, length int) error, flip func(Damage) error) error {
	var damage Damage
	if f.Damage != nil && t.Bytes > 0 {
		damage = f.Damage(t)
	}
	switch damage.Kind {
	case Bitflip:
		if err := move(0, t.Bytes); err != nil {
			return err
		}
		return flip(damage)
	case Drop:
		return nil
	case Truncate:
		if damage.Offset == 0 {
			return nil
		}
		return move(0, damage.Offset)
	case Misplace:
		return move(misplaceBytes, t.Bytes)
	case Slow:
		for range slowRepeats - 1 {
			if err := move(0, t.Bytes); err != nil {
				return err
			}
		}
	case Hang:
		time.Sleep(math.MaxInt64)
	case Crash:
		return unix.Kill(os.Getpid(), unix.SIGKILL)
	}
	return move(0, t.Bytes)
}

func (d Damage) flipIn(bytes []byte) {
	for i := range bytes {
		bytes[i] ^= d.Mask
	}
}

// resized is Slice without the bounds of m, which a misplaced transfer overruns.
func resized(m device.Mem, shift, length int) device.Mem {
	if m.Host != nil {
		m.Host = m.Host[:shift+length]
	}
	return m.Slice(shift, length)
}

func (f faulty) transfer(s device.Stream, dst, src device.Mem, move func(dst device.Mem) error) error {
	if dst.Addr == 0 || src.Addr == 0 {
		return move(dst)
	}
	t := Transfer{
		Bytes:   dst.Len,
		Peer:    dst.Kind == device.OnDevice && src.Kind == device.OnDevice && dst.Owner != src.Owner,
		InPlace: dst.Addr == src.Addr,
	}
	return f.fault.strike(t,
		func(shift, length int) error { return move(resized(dst, shift, length)) },
		func(damage Damage) error { return f.flip(s, dst.Slice(damage.Offset, damage.Length), damage) })
}

// flip changes memory once the stream's work has landed in it.
func (f faulty) flip(s device.Stream, target device.Mem, damage Damage) (err error) {
	if err := f.Sync(s); err != nil {
		return err
	}
	if target.Kind != device.OnDevice {
		damage.flipIn(target.Host)
		return nil
	}
	scratch, err := f.Alloc(device.Pageable, target.Len)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Free(scratch)) }()
	if err := errors.Join(f.Device.Copy(s, device.Call{}, scratch, target), f.Sync(s)); err != nil {
		return err
	}
	damage.flipIn(scratch.Host)
	return errors.Join(f.Device.Copy(s, device.Call{}, target, scratch), f.Sync(s))
}

func (f faulty) Copy(s device.Stream, call device.Call, dst, src device.Mem) error {
	if call.Blocking {
		s = device.DefaultStream
	}
	return f.transfer(s, dst, src, func(dst device.Mem) error { return f.Device.Copy(s, call, dst, src) })
}

func (f faulty) Memset(s device.Stream, dst device.Mem, word uint32) error {
	elsewhere := device.Mem{Addr: math.MaxUint64, Owner: dst.Owner}
	return f.transfer(s, dst, elsewhere, func(dst device.Mem) error { return f.Device.Memset(s, dst, word) })
}

func (f faulty) Launch(s device.Stream, kernel device.Kernel) error {
	if f.fault.NoKernel {
		return nil
	}
	if k, ok := kernel.(device.Move); ok {
		return f.transfer(s, k.Dst, k.Src, func(dst device.Mem) error { return f.Device.Launch(s, device.Move{Dst: dst, Src: k.Src}) })
	}
	return f.Device.Launch(s, kernel)
}

func (f faulty) Wait(s device.Stream, e device.Event) error {
	if f.fault.NoWait {
		return nil
	}
	return f.Device.Wait(s, e)
}

func (f faulty) Sibling() (device.Device, error) {
	sibling, err := f.Device.Sibling()
	if err != nil {
		return nil, err
	}
	return Wrap(sibling, f.fault), nil
}

func (f faulty) Map(via device.Mapper, bytes int) (device.Mapping, error) {
	mapping, err := f.Device.Map(via, bytes)
	if err != nil {
		return nil, err
	}
	return faultyMapping{mapping, f.fault}, nil
}
