package worker

import (
	"slices"
	"time"

	"github.com/prometheus/procfs"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

// healthWait keeps a GPU that no longer answers NVML from turning its failure into a timeout.
const healthWait = 500 * time.Millisecond

func (s *session) health(task Task) map[string]node.Health {
	health := map[string]node.Health{}
	for _, uuid := range task.UUIDs() {
		g := s.gpus[uuid]
		if g == nil || g.sensor == nil {
			continue
		}
		read := make(chan node.Health, 1)
		go func() { read <- g.sensor.Health() }()
		select {
		case health[uuid] = <-read:
		case <-time.After(healthWait):
		}
	}
	return health
}

// markCPUMapped notes whether a stray CPU store could have reached each failing device address.
// The driver reserves all device addresses in the process, so only an accessible mapping counts.
func markCPUMapped(faults []verdict.Fault) {
	if len(faults) == 0 {
		return
	}
	self, err := procfs.Self()
	if err != nil {
		return
	}
	mappings, err := self.ProcMaps()
	if err != nil {
		return
	}
	for i := range faults {
		if address := uintptr(faults[i].DeviceAddress); address != 0 {
			faults[i].CPUMapped = new(slices.ContainsFunc(mappings, func(m *procfs.ProcMap) bool {
				return m.StartAddr <= address && address < m.EndAddr && (m.Perms.Read || m.Perms.Write)
			}))
		}
	}
}
