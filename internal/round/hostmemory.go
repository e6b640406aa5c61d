package round

import (
	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/prometheus/procfs"
)

// workerBytes is what a worker needs beside the full level's large buffers.
const workerBytes = 256 << 20

// spareHostBytes is the host memory that each worker may fill: its share of
// half of what is available and within the cgroup's limit, or none if that is unknown.
func spareHostBytes(workers int) int {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return 0
	}
	memory, err := proc.Meminfo()
	if err != nil || memory.MemAvailableBytes == nil {
		return 0
	}
	usable := *memory.MemAvailableBytes
	if limit, err := memlimit.FromCgroup(); err == nil {
		usable = min(usable, limit)
	}
	return max(int(usable)/workers-workerBytes, 0) / 2
}
