// Package verdict is the vocabulary of results: statuses, reasons and evidence.
package verdict

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Status is the outcome of a probe.
type Status string

// The statuses.
const (
	Pass     Status = "pass"
	Degraded Status = "degraded"
	Fail     Status = "fail"
	Timeout  Status = "timeout"
	Error    Status = "error"
	Skipped  Status = "skipped"
)

// Succeeded reports whether the data was right.
func (s Status) Succeeded() bool { return s == Pass || s == Degraded }

// Exit is a process exit code with node-problem-detector's meanings.
type Exit int

// The exit codes.
const (
	Healthy Exit = iota
	Unhealthy
	Unknown
)

// Exit returns the exit code that the status calls for.
func (s Status) Exit() Exit {
	switch s {
	case Pass, Skipped:
		return Healthy
	case Degraded, Fail, Timeout:
		return Unhealthy
	default:
		return Unknown
	}
}

// Worse returns the code that wins: a known fault outranks not knowing.
func (e Exit) Worse(other Exit) Exit {
	if e == Unhealthy || other == Healthy {
		return e
	}
	return other
}

// Reason says why a result is not a pass, and decides its status. A pass has the empty reason.
type Reason string

// The reasons. They are label values, so the list is fixed.
const (
	Slow            Reason = "slow"
	LinkDowntrained Reason = "link_downtrained"

	Mismatch     Reason = "mismatch"
	KernelNotRun Reason = "kernel_not_run"
	GPUFault     Reason = "gpu_fault"
	ECCError     Reason = "ecc_error"
	NVLinkError  Reason = "nvlink_error"
	GPULost      Reason = "gpu_lost"

	Deadline   Reason = "deadline"
	DriverHung Reason = "driver_hung"

	NoDriver         Reason = "no_driver"
	NoGPU            Reason = "no_gpu"
	DriverMismatch   Reason = "driver_mismatch"
	FabricNotReady   Reason = "fabric_not_ready"
	DeviceAccessLost Reason = "device_access_lost"
	PermissionDenied Reason = "permission_denied"
	KernelRefused    Reason = "kernel_refused"
	OutOfMemory      Reason = "out_of_memory"
	DriverError      Reason = "driver_error"
	GDRCopyError     Reason = "gdrcopy_error"
	VulkanError      Reason = "vulkan_error"
	WorkerCrashed    Reason = "worker_crashed"
	WorkerGarbled    Reason = "worker_garbled"

	Busy                  Reason = "busy"
	Allocated             Reason = "allocated"
	OccupancyUnknown      Reason = "occupancy_unknown"
	ExclusiveMode         Reason = "exclusive_mode"
	MPS                   Reason = "mps"
	ComputeProhibited     Reason = "compute_prohibited"
	MIG                   Reason = "mig"
	ConfidentialComputing Reason = "confidential_computing"
	GPUUnresponsive       Reason = "gpu_unresponsive"
	Stopped               Reason = "stopped"
	NoPeer                Reason = "no_peer"
	NoPeerAccess          Reason = "no_peer_access"
	IOMMU                 Reason = "iommu"
	Backoff               Reason = "backoff"
	NoGDRCopyLibrary      Reason = "no_gdrcopy_library"
	NoGDRDrv              Reason = "no_gdrdrv"
	GDRDrvPermission      Reason = "gdrdrv_permission"
	NoVulkan              Reason = "no_vulkan"
	NoBARMemory           Reason = "no_bar_memory"
)

const (
	drainAdvice = "Drain the node, and keep this evidence and the kernel log's Xid lines for the vendor"
	hangAdvice  = "Look for Xid lines in the kernel log; a reset or a reboot is usually needed"
)

var reasons = map[Reason]struct {
	status Status
	advice string
}{
	"":              {Pass, ""},
	Slow:            {Degraded, "Look for throttling, PCIe replays and a downtrained switch uplink; in a VM, declare the real slot with --pcie-link"},
	LinkDowntrained: {Degraded, "Reseat the card or its riser; if the slot is built this way, declare it with --pcie-link"},

	Mismatch:     {Fail, drainAdvice},
	KernelNotRun: {Fail, drainAdvice},
	GPUFault:     {Fail, drainAdvice},
	ECCError:     {Fail, "Drain the node and reset the GPU; return it if row remapping fails"},
	NVLinkError:  {Fail, "Drain the node, and check `nvidia-smi nvlink -e` and the fabric manager's log"},
	GPULost:      {Fail, "Drain and power-cycle the node; if the card was removed on purpose, retire it with `clear`"},

	Deadline:   {Timeout, hangAdvice},
	DriverHung: {Timeout, hangAdvice},

	NoDriver:         {Error, "Install and load the NVIDIA driver (in a container, use the NVIDIA runtime), or try the exporter without a GPU with --simulate=8"},
	NoGPU:            {Error, "Check --gpus, CUDA_VISIBLE_DEVICES and the container's devices, or try the exporter without a GPU with --simulate=8"},
	DriverMismatch:   {Error, "Finish the driver upgrade: reload the module or reboot, then restart the container"},
	FabricNotReady:   {Error, "Start nvidia-fabricmanager, in the driver's version"},
	DeviceAccessLost: {Error, "Restart the container; a cgroup reload on the host can revoke its devices"},
	PermissionDenied: {Error, "Give this user read and write access to /dev/nvidia*"},
	KernelRefused:    {Error, "Use a Volta or later GPU, with a driver whose PTX compiler library is installed"},
	OutOfMemory:      {Error, "Raise the memory limit, or look for what holds the GPU's memory"},
	DriverError:      {Error, "Check `nvidia-smi` and the kernel log"},
	GDRCopyError:     {Error, "Check free BAR1 space in `nvidia-smi -q -d MEMORY`, and that libgdrapi and gdrdrv are of one version"},
	VulkanError:      {Error, "Check the driver's Vulkan support with `vulkaninfo`"},
	WorkerCrashed:    {Error, "Check the memory limit and the kernel log; --log.level=debug shows the worker's output"},
	WorkerGarbled:    {Error, "Look for a preloaded library that writes to descriptors it does not own"},

	Busy:                  {Skipped, "Wait for the job to end, or use --busy=probe"},
	Allocated:             {Skipped, "Wait for it to end, or run `check` in it"},
	OccupancyUnknown:      {Skipped, "Check that `nvidia-smi` shows memory use, on driver 510 or later"},
	ExclusiveMode:         {Skipped, "Run `check` between jobs"},
	MPS:                   {Skipped, "Run `check` between jobs"},
	ComputeProhibited:     {Skipped, "Change the compute mode to test this GPU"},
	MIG:                   {Skipped, "Turn MIG off to test this GPU"},
	ConfidentialComputing: {Skipped, "Turn confidential computing off to test this GPU"},
	GPUUnresponsive:       {Skipped, "See that GPU's timeout or failure"},
	Stopped:               {Skipped, "Run it again"},
	NoPeer:                {Skipped, "Select two GPUs, or use --level=full to test two contexts of one"},
	NoPeerAccess:          {Skipped, "If these GPUs should be peers, check `nvidia-smi topo -p2p r`"},
	IOMMU:                 {Skipped, "Boot with iommu=pt, or run `check` on a drained node"},
	Backoff:               {Skipped, "Run `check` to test the pair now"},
	NoGDRCopyLibrary:      {Skipped, "Install libgdrapi, or name it with --gdrcopy.library"},
	NoGDRDrv:              {Skipped, "Load gdrdrv and give the container /dev/gdrdrv, or use the bar probe"},
	GDRDrvPermission:      {Skipped, "Give this user read and write access to /dev/gdrdrv"},
	NoVulkan:              {Skipped, "Install the Vulkan loader and the driver's graphics libraries"},
	NoBARMemory:           {Skipped, "Use the gdrcopy probe on this GPU"},
}

// Reasons lists every reason.
func Reasons() []Reason { return slices.Sorted(maps.Keys(reasons))[1:] }

// Status returns the reason's status, or "" for a reason that is not on the list.
func (r Reason) Status() Status { return reasons[r].status }

// EndsContext reports whether the GPU's context is unusable after this outcome.
func (r Reason) EndsContext() bool {
	return r == GPUFault || r == ECCError || r == NVLinkError || r == GPULost
}

// Problem is an error with a reason.
type Problem struct {
	Reason Reason `json:"reason"`
	Detail string `json:"detail"`
}

// Problemf makes a Problem.
func Problemf(reason Reason, format string, args ...any) *Problem {
	return &Problem{reason, fmt.Sprintf(format, args...)}
}

// Error says what happened and what to do.
func (p *Problem) Error() string { return p.Detail + ". " + reasons[p.Reason].advice + "." }

// ProblemOf returns the Problem in err. An error without one is the driver's.
func ProblemOf(err error) *Problem {
	if err == nil {
		return nil
	}
	if problem, ok := errors.AsType[*Problem](err); ok {
		return problem
	}
	return &Problem{DriverError, err.Error()}
}
