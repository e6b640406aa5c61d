package sim

import (
	"cmp"
	"os"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
)

const (
	contextBytes   = 260 << 20
	memoryRate     = 3352e9
	nvLinkLaneRate = 26.562e9
)

func (g *gpu) Occupancy() node.Occupancy {
	if g.OccupancyUnknown {
		return node.Occupancy{Unknown: "the simulated driver does not report memory use"}
	}
	g.node.mutex.Lock()
	defer g.node.mutex.Unlock()
	occupancy := node.Occupancy{Processes: g.Processes}
	if g.copies >= g.TenantAfter {
		occupancy.UsedBytes = g.TenantMiB << 20
	}
	for _, entry := range ReadJournal(g.node.scenario.Journal) {
		if entry.GPU == g.identity.Index && entry.Alive() {
			occupancy.UsedBytes += contextBytes
			if entry.PID == os.Getpid() {
				occupancy.OwnBytes += contextBytes
			}
		}
	}
	occupancy.FreeBytes = modelBytes - min(occupancy.UsedBytes, modelBytes)
	return occupancy
}

// Link idles at the first generation until this process has moved data.
func (g *gpu) Link() node.Link {
	g.node.mutex.Lock()
	defer g.node.mutex.Unlock()
	if g.copies == 0 {
		return node.Link{Generation: 1, Width: g.GPU.Link.Width}
	}
	return g.GPU.Link
}

func (g *gpu) Slot() node.Slot {
	return *cmp.Or(g.GPU.Slot, &node.Slot{Card: gen5x16, Port: gen5x16, Uplink: gen5x16})
}

func (g *gpu) LocalCPUs() []int               { return g.GPU.LocalCPUs }
func (g *gpu) MemoryRate() float64            { return memoryRate }
func (g *gpu) Traffic() (node.Traffic, error) { return g.GPU.Traffic, nil }

func (g *gpu) NVLinkRate(peer node.Identity) float64 {
	if g.PCIePeersOnly || g.node.gpus[peer.Index].PCIePeersOnly {
		return 0
	}
	return float64(g.NVLinks) * nvLinkLaneRate
}

func (g *gpu) Health() node.Health {
	none := new(uint64)
	return node.Health{Link: g.Link(), PCIeReplays: none, ECCCorrected: none, ECCUncorrected: none, RowsCorrectable: none, RowsUncorrectable: none}
}
