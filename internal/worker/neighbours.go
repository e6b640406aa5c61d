package worker

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
)

// quietBytesPerSecond is more PCIe traffic than an idle GPU has, and too little to slow another.
const quietBytesPerSecond = 200e6

// disturbed implements probes.Site.Disturbed. Neighbours that were free at the
// survey, which includes those that this round probes, are read only if a path was slow.
func (s *session) disturbed(slow bool) bool {
	if s.farFromGPU || slow && s.Node.Hidden > 0 {
		return true
	}
	var moving atomic.Bool
	var reading sync.WaitGroup // each reading takes 40 ms
	for _, neighbour := range s.Node.GPUs {
		if neighbour.Lost == "" && s.gpus[neighbour.UUID] == nil && (slow || !neighbour.Occupancy.Idle()) {
			reading.Go(func() {
				if s.movesData(neighbour) {
					moving.Store(true)
				}
			})
		}
	}
	reading.Wait()
	return moving.Load()
}

// movesData counts a job that computes, since its transfers come in bursts that one reading can miss.
func (s *session) movesData(neighbour node.GPU) bool {
	hasJob := !neighbour.Occupancy.Idle()
	sensor, err := s.monitor.Open(neighbour.Identity)
	if err != nil {
		return hasJob
	}
	traffic, err := sensor.Traffic()
	if err != nil {
		return hasJob
	}
	return traffic.PCIeBytesPerSecond > quietBytesPerSecond || hasJob && traffic.Computing
}

// runOn keeps this thread to some CPUs, and reports whether its cpuset has any of them.
func runOn(cpus []int) bool {
	var allowed, chosen unix.CPUSet
	if len(cpus) == 0 || unix.SchedGetaffinity(0, &allowed) != nil {
		return true
	}
	for _, cpu := range cpus {
		if allowed.IsSet(cpu) {
			chosen.Set(cpu)
		}
	}
	return chosen == allowed || unix.SchedSetaffinity(0, &chosen) == nil
}
