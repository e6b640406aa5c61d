package node

// Health is a GPU's link state and error counters. What the GPU does not report is nil.
type Health struct {
	Link              Link    `json:"pcie_link,omitzero"`
	PCIeReplays       *uint64 `json:"pcie_replays,omitempty"`
	ECCCorrected      *uint64 `json:"ecc_corrected,omitempty"`
	ECCUncorrected    *uint64 `json:"ecc_uncorrected,omitempty"`
	RowsCorrectable   *uint64 `json:"rows_remapped_correctable,omitempty"`
	RowsUncorrectable *uint64 `json:"rows_remapped_uncorrectable,omitempty"`
	RemapPending      bool    `json:"row_remap_pending,omitempty"`
	RemapFailed       bool    `json:"row_remap_failed,omitempty"`
}

// Traffic is what a GPU is doing right now.
type Traffic struct {
	PCIeBytesPerSecond float64
	Computing          bool
}

// Monitor is the management library. Only workers use it: any call may block for ever.
type Monitor interface {
	Survey() (Survey, error)
	Open(Identity) (Sensor, error)
}

// Sensor reads one GPU. A rate or link that is not known is zero.
type Sensor interface {
	Occupancy() Occupancy
	Link() Link
	Slot() Slot
	// LocalCPUs lists the CPUs of the GPU's NUMA node, or none if any will do.
	LocalCPUs() []int
	MemoryRate() float64
	// NVLinkRate is the sum of the active links that lead to the peer, one way.
	NVLinkRate(peer Identity) float64
	Traffic() (Traffic, error)
	Health() Health
}
