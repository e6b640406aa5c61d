// Package node describes a machine's GPUs, as far as they can be seen without a context.
package node

import "slices"

// IdleBytes is the most GPU memory that may be in use on a GPU that counts as
// free. An idle driver holds a few MiB, and the smallest context over 100.
const IdleBytes = 64 << 20

// Identity names a card and its slot.
type Identity struct {
	Index         int    `json:"gpu"` // NVML's, as nvidia-smi shows it
	UUID          string `json:"uuid"`
	PCIBusID      string `json:"pci_bus_id"`
	Model         string `json:"model"`
	Serial        string `json:"serial"`
	ModuleID      string `json:"module_id"`
	VBIOS         string `json:"vbios"`
	DriverVersion string `json:"driver_version"`
}

// Mode is a GPU's compute mode.
type Mode string

// The modes that restrict contexts; the default mode is "".
const (
	Exclusive  Mode = "exclusive"
	Prohibited Mode = "prohibited"
)

// GPU is a card as a survey found it.
type GPU struct {
	Identity
	Minor       int    `json:"minor"`
	Capability  string `json:"compute_capability"`
	MemoryBytes uint64 `json:"memory_bytes"`
	// Lost is the error of a GPU that does not answer. Only its index is certain.
	Lost      string    `json:"lost,omitempty"`
	Occupancy Occupancy `json:"occupancy"`
	// Holder is the pod or job that a scheduler has given it to, and HolderUnknown why that cannot be told.
	Holder        string `json:"-"`
	HolderUnknown string `json:"-"`
	Mode          Mode   `json:"compute_mode,omitempty"`
	MPS           bool   `json:"mps,omitempty"`
	MIG           bool   `json:"mig,omitempty"`
	Confidential  bool   `json:"confidential_computing,omitempty"`
	// IOMMU is set if an IOMMU translates the GPU's PCIe addresses.
	IOMMU bool `json:"iommu,omitempty"`
	// NVLinkPeers are the UUIDs that it reaches over NVLink, and PCIePeers the rest that it can access.
	NVLinkPeers []string `json:"nvlink_peers,omitempty"`
	PCIePeers   []string `json:"pcie_peers,omitempty"`
}

// Reaches reports whether the GPU has peer access to another.
func (g GPU) Reaches(uuid string) bool {
	return slices.Contains(g.NVLinkPeers, uuid) || slices.Contains(g.PCIePeers, uuid)
}

// Free reports whether the GPU has no tenant, and none that is about to start.
func (g GPU) Free() bool {
	return g.Lost == "" && g.Occupancy.Idle() && g.Holder == "" && g.HolderUnknown == ""
}

// Occupancy is who uses a GPU. Memory is the signal that crosses PID
// namespaces: NVML hides the processes of other namespaces.
type Occupancy struct {
	Processes int    `json:"processes"`
	UsedBytes uint64 `json:"used_bytes"`
	FreeBytes uint64 `json:"free_bytes"`
	// OwnBytes is the calling process's share, if NVML lists that process.
	OwnBytes uint64 `json:"-"`
	// Unknown is the error that kept occupancy from being read.
	Unknown string `json:"unknown,omitempty"`
}

// Idle reports whether the GPU is known to have no tenant.
func (o Occupancy) Idle() bool {
	return o.Unknown == "" && o.Processes == 0 && o.UsedBytes <= IdleBytes
}
