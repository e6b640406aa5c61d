package round

import (
	"cmp"
	"slices"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/worker"
	"github.com/gpu-datapath/gpu-datapath-exporter/probes"
)

// Tasks lists what a round does on the GPUs given.
func (r *Runner) Tasks(gpus []node.GPU) (tasks []worker.Task) {
	live := slices.DeleteFunc(slices.Clone(gpus), func(gpu node.GPU) bool { return gpu.Lost != "" })
	for _, probe := range r.Probes {
		for _, gpu := range gpus {
			if !probe.NeedsPeer || len(gpus) == 1 || len(live) == 1 && gpu.Lost == "" {
				tasks = append(tasks, worker.Task{Probe: probe.Name, UUID: gpu.UUID})
			}
		}
		for i, gpu := range live {
			for _, peer := range live[i+1:] {
				if probe.OnPairs(r.Level) {
					tasks = append(tasks, worker.Task{Probe: probe.Name, UUID: gpu.UUID, PeerUUID: peer.UUID})
				}
			}
		}
	}
	return tasks
}

// Free reports whether a GPU has no tenant. The contexts of our own stuck workers are none.
func (r *Runner) Free(gpu node.GPU) bool { return r.withoutOurs(gpu).Free() }

func (r *Runner) withoutOurs(gpu node.GPU) node.GPU {
	for _, w := range r.stillStuck() {
		if held, ok := w.contexts[gpu.UUID]; ok {
			o := &gpu.Occupancy
			o.Processes, o.UsedBytes = max(o.Processes-1, 0), o.UsedBytes-min(held.Bytes, o.UsedBytes)
		}
	}
	return gpu
}

// Refusal returns why a GPU gets no worker, or nil.
func (r *Runner) Refusal(gpu node.GPU) *verdict.Problem {
	refuse := func(reason verdict.Reason, why string) *verdict.Problem {
		return verdict.Problemf(reason, "GPU %d %s", gpu.Index, why)
	}
	switch {
	case gpu.Lost != "":
		return verdict.Problemf(verdict.GPULost, "%s", gpu.Lost)
	case r.heldByStuckWorker(gpu.UUID):
		return refuse(verdict.GPUUnresponsive, "is held by a worker that cannot be killed")
	case gpu.MIG:
		return refuse(verdict.MIG, "is in MIG mode")
	case gpu.Confidential:
		return refuse(verdict.ConfidentialComputing, "is in confidential computing mode")
	case gpu.Mode == node.Prohibited:
		return refuse(verdict.ComputeProhibited, "allows no contexts")
	case gpu.MPS && r.Periodic:
		return refuse(verdict.MPS, "is under MPS, where our context could lock a job out")
	case gpu.Mode == node.Exclusive && r.Periodic:
		return refuse(verdict.ExclusiveMode, "is in exclusive-process mode, where our context would lock a job out")
	}
	tenant := r.tenant(gpu)
	if tenant == nil || !r.ProbeBusy || tenant.Reason == verdict.OccupancyUnknown || gpu.Mode == node.Exclusive || gpu.MPS {
		return tenant
	}
	if free := gpu.Occupancy.FreeBytes; free < worker.LightFreeBytes {
		return verdict.Problemf(verdict.Busy, "GPU %d has %d MiB free, and --busy=probe needs %d", gpu.Index, free>>20, worker.LightFreeBytes>>20)
	}
	return nil
}

func (r *Runner) tenant(gpu node.GPU) *verdict.Problem {
	switch o := r.withoutOurs(gpu).Occupancy; {
	case o.Unknown != "":
		return verdict.Problemf(verdict.OccupancyUnknown, "GPU %d counts as busy: %s", gpu.Index, o.Unknown)
	case !o.Idle():
		return verdict.Problemf(verdict.Busy, "GPU %d is in use: %d MiB, %d visible processes", gpu.Index, o.UsedBytes>>20, o.Processes)
	case gpu.Holder != "":
		return verdict.Problemf(verdict.Allocated, "GPU %d is allocated to %s", gpu.Index, gpu.Holder)
	case gpu.HolderUnknown != "":
		return verdict.Problemf(verdict.Busy, "GPU %d counts as busy: %s", gpu.Index, gpu.HolderUnknown)
	}
	return nil
}

// taskRefusal returns why a task does not run, or nil.
func (r *Runner) taskRefusal(task worker.Task, survey node.Survey) *verdict.Problem {
	gpu, peer := survey.Find(task.UUID), survey.Find(task.PeerUUID)
	needsPeer := probes.Named(task.Probe).NeedsPeer
	if task.PeerUUID == "" {
		switch {
		case needsPeer && gpu.Lost == "" && r.Level != verdict.Full:
			return verdict.Problemf(verdict.NoPeer, "GPU %d has no peer in this round", gpu.Index)
		case needsPeer:
			return cmp.Or(r.Refusal(gpu), r.tenant(gpu))
		}
		return r.Refusal(gpu)
	}
	if problem := cmp.Or(r.Refusal(gpu), r.Refusal(peer), r.tenant(gpu), r.tenant(peer)); problem != nil {
		return problem
	}
	switch {
	case !gpu.Reaches(peer.UUID):
		return verdict.Problemf(verdict.NoPeerAccess, "GPUs %d and %d have no peer access, so a copy would only test the host link", gpu.Index, peer.Index)
	case r.Periodic && slices.Contains(gpu.PCIePeers, peer.UUID) && (gpu.IOMMU || peer.IOMMU):
		return verdict.Problemf(verdict.IOMMU, "GPUs %d and %d are peers over PCIe behind a translating IOMMU, which can crash them", gpu.Index, peer.Index)
	}
	return nil
}
