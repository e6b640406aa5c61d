// Package allocation finds the GPUs that a scheduler has given out, before their jobs have opened them.
package allocation

import (
	"cmp"
	"context"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
)

// Sources are where allocations are read. One that is empty is not used.
type Sources struct{ KubeletSocket, JobsDir string }

// Mark sets Holder on each GPU that has been given out, and HolderUnknown on all if a source fails.
func (s Sources) Mark(ctx context.Context, gpus []node.GPU) (kubeletErr error) {
	var jobsErr error
	if s.JobsDir != "" {
		jobsErr = markJobs(s.JobsDir, gpus)
	}
	if s.KubeletSocket != "" {
		kubeletErr = markPods(ctx, s.KubeletSocket, gpus)
	}
	if err := cmp.Or(kubeletErr, jobsErr); err != nil {
		for i := range gpus {
			gpus[i].HolderUnknown = err.Error()
		}
	}
	return kubeletErr
}

// claim reports whether a device that has been given out may be this GPU.
type claim func(node.GPU) bool

func hold(gpus []node.GPU, holder string, claimed claim) {
	for i := range gpus {
		if claimed(gpus[i]) {
			gpus[i].Holder = holder
		}
	}
}
