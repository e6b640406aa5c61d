package device

import (
	"errors"
	"fmt"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

// Code is a CUresult.
type Code int

// The codes that callers tell apart.
const (
	InvalidValue    Code = 1
	OutOfMemory     Code = 2
	NoDevice        Code = 100
	PeerUnsupported Code = 217
	InvalidHandle   Code = 400
	NotReady        Code = 600
	IllegalAddress  Code = 700
	PeerIsEnabled   Code = 704
)

var codes = map[Code]struct {
	name   string
	reason verdict.Reason
}{
	InvalidValue:    {"invalid value", verdict.DriverError},
	OutOfMemory:     {"out of memory", verdict.OutOfMemory},
	34:              {"stub library", verdict.NoDriver},
	46:              {"device unavailable", verdict.DriverError},
	NoDevice:        {"no device", verdict.NoGPU},
	209:             {"no binary for GPU", verdict.KernelRefused},
	214:             {"uncorrectable ECC error", verdict.ECCError},
	PeerUnsupported: {"peer access unsupported", verdict.NoPeerAccess},
	218:             {"invalid PTX", verdict.KernelRefused},
	220:             {"uncorrectable NVLink error", verdict.NVLinkError},
	221:             {"JIT compiler not found", verdict.KernelRefused},
	222:             {"unsupported PTX version", verdict.KernelRefused},
	223:             {"JIT compilation disabled", verdict.KernelRefused},
	226:             {"contained error", verdict.GPUFault},
	InvalidHandle:   {"invalid handle", verdict.DriverError},
	NotReady:        {"not ready", verdict.DriverError},
	IllegalAddress:  {"illegal address", verdict.GPUFault},
	702:             {"launch timeout", verdict.GPUFault},
	710:             {"assert", verdict.GPUFault},
	711:             {"too many peers", verdict.NoPeerAccess},
	714:             {"hardware stack error", verdict.GPUFault},
	715:             {"illegal instruction", verdict.GPUFault},
	716:             {"misaligned address", verdict.GPUFault},
	717:             {"invalid address space", verdict.GPUFault},
	718:             {"invalid program counter", verdict.GPUFault},
	719:             {"launch failed", verdict.GPUFault},
	800:             {"not permitted", verdict.PermissionDenied},
	802:             {"system not ready", verdict.FabricNotReady},
	803:             {"system driver mismatch", verdict.DriverMismatch},
	804:             {"forward compatibility not supported", verdict.DriverMismatch},
	999:             {"unknown error", verdict.DriverError},
}

// Error is a driver call that failed. It wraps a verdict.Problem.
type Error struct {
	Call string
	Code Code
}

func (e Error) Error() string {
	text := fmt.Sprintf("%s returned CUDA error %d", e.Call, e.Code)
	if known, ok := codes[e.Code]; ok {
		text += " (" + known.name + ")"
	}
	return text
}

func (e Error) Unwrap() error {
	problem := &verdict.Problem{Reason: verdict.DriverError, Detail: e.Error()}
	if known, ok := codes[e.Code]; ok {
		problem.Reason = known.reason
	}
	return problem
}

// Is reports whether err is a driver call that returned the code.
func Is(err error, code Code) bool {
	failed, ok := errors.AsType[Error](err)
	return ok && failed.Code == code
}
