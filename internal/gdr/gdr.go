// Package gdr binds libgdrapi, gdrcopy's user-space library. Like it, it is not safe for concurrent use.
package gdr

import (
	"errors"
	"io/fs"
	"os"
	"structs"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/bar"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/dl"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/undo"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

const (
	// DeviceFile is gdrdrv's.
	DeviceFile = "/dev/gdrdrv"
	// PageBytes is the alignment that a mapped address needs.
	PageBytes = 64 << 10
)

// Library is an open gdr_t.
type Library struct {
	*dl.Library
	session uintptr
}

// Open loads the library and connects it to its driver.
func Open(path, deviceFile string) (*Library, error) {
	library, err := dl.Open(path, "gdr_open", "gdr_close", "gdr_pin_buffer", "gdr_unpin_buffer",
		"gdr_map", "gdr_unmap", "gdr_get_info", "gdr_copy_to_mapping", "gdr_copy_from_mapping")
	if err != nil {
		return nil, verdict.Problemf(verdict.NoGDRCopyLibrary, "cannot load libgdrapi: %v", err)
	}
	// Since 2.6 the library can work without gdrdrv, so ask it before looking for the device.
	session, _, _ := purego.SyscallN(library.Lookup("gdr_open"))
	if session == 0 {
		return nil, whyNotOpen(deviceFile)
	}
	return &Library{library, session}, nil
}

// whyNotOpen finds the reason that gdr_open does not give.
func whyNotOpen(deviceFile string) error {
	file, err := os.OpenFile(deviceFile, os.O_RDWR, 0)
	switch {
	case err == nil:
		_ = file.Close()
		return verdict.Problemf(verdict.GDRCopyError, "%s opens but gdr_open refuses it, so the versions of libgdrapi and gdrdrv do not match", deviceFile)
	case errors.Is(err, fs.ErrPermission):
		return verdict.Problemf(verdict.GDRDrvPermission, "%v", err)
	default:
		return verdict.Problemf(verdict.NoGDRDrv, "%v", err)
	}
}

//go:uintptrescapes
func (l *Library) call(name string, args ...uintptr) error {
	if errno := unix.Errno(l.Call(name, args...)); errno != 0 {
		return verdict.Problemf(verdict.GDRCopyError, "%s failed with errno %d (%s, %v)", name, int(errno), unix.ErrnoName(errno), errno)
	}
	return nil
}

// Close disconnects from the driver.
func (l *Library) Close() error { return l.call("gdr_close", l.session) }

// Mapping is device memory that is pinned and mapped.
type Mapping struct {
	Window  bar.Window
	library *Library
	// handle is a gdr_mh_t, a struct of one long, which both ABIs pass in a register.
	handle  uintptr
	release undo.Stack
}

// info is gdr_info_v2_t. The older struct is shorter and starts with the same fields.
type info struct {
	_           structs.HostLayout
	address     uint64
	mappedBytes uint64
	_           [4]uint64
}

// Map pins and maps device memory.
func (l *Library) Map(address uint64, bytes int) (*Mapping, error) {
	m := &Mapping{library: l}
	if err := m.open(address, bytes); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

func (m *Mapping) open(address uint64, bytes int) error {
	l := m.library
	if err := l.call("gdr_pin_buffer", l.session, uintptr(address), uintptr(bytes), 0, 0, uintptr(unsafe.Pointer(&m.handle))); err != nil {
		return err
	}
	m.release.Push(func() error { return l.call("gdr_unpin_buffer", l.session, m.handle) })
	var base *byte
	if err := l.call("gdr_map", l.session, m.handle, uintptr(unsafe.Pointer(&base)), uintptr(bytes)); err != nil {
		return err
	}
	m.release.Push(func() error {
		return l.call("gdr_unmap", l.session, m.handle, uintptr(unsafe.Pointer(base)), uintptr(bytes))
	})

	// Only the newer function knows the dma-buf back end.
	getInfo := "gdr_get_info_v2"
	if l.Lookup(getInfo) == 0 {
		getInfo = "gdr_get_info"
	}
	var mapped info
	if err := l.call(getInfo, l.session, m.handle, uintptr(unsafe.Pointer(&mapped))); err != nil {
		return err
	}
	// An aligned address is mapped at offset 0. Any other answer would put the window past what was mapped.
	if mapped.address != address || mapped.mappedBytes < uint64(bytes) {
		return verdict.Problemf(verdict.GDRCopyError, "libgdrapi mapped %d bytes at %#x when asked for %d at %#x", mapped.mappedBytes, mapped.address, bytes, address)
	}
	m.Window = unsafe.Slice(base, bytes)
	return nil
}

// Write copies src into the mapping.
func (m *Mapping) Write(offset int, src []byte) error {
	return m.library.call("gdr_copy_to_mapping", m.handle, uintptr(unsafe.Pointer(&m.Window[offset])), uintptr(unsafe.Pointer(unsafe.SliceData(src))), uintptr(len(src)))
}

// Read copies from the mapping into dst.
func (m *Mapping) Read(offset int, dst []byte) error {
	return m.library.call("gdr_copy_from_mapping", m.handle, uintptr(unsafe.Pointer(unsafe.SliceData(dst))), uintptr(unsafe.Pointer(&m.Window[offset])), uintptr(len(dst)))
}

// Close unmaps and unpins.
func (m *Mapping) Close() error { return m.release.Unwind() }
