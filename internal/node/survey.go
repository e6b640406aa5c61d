package node

import "slices"

// Survey is the node at one moment.
type Survey struct {
	GPUs []GPU `json:"gpus"`
	// Hidden counts GPUs on the bus that this process may not see, as in a job's container.
	Hidden int `json:"hidden"`
}

// Select returns the survey's GPUs that the selectors pick, in the survey's order.
func (s Survey) Select(selectors []Selector) ([]GPU, error) {
	identities := make([]Identity, len(s.GPUs))
	for i, gpu := range s.GPUs {
		identities[i] = gpu.Identity
	}
	uuids, err := Select(selectors, identities)
	return slices.DeleteFunc(slices.Clone(s.GPUs), func(gpu GPU) bool { return !slices.Contains(uuids, gpu.UUID) }), err
}

// Find returns the GPU with a UUID, or the zero GPU.
func (s Survey) Find(uuid string) GPU {
	if i := slices.IndexFunc(s.GPUs, func(gpu GPU) bool { return gpu.UUID == uuid }); i >= 0 {
		return s.GPUs[i]
	}
	return GPU{}
}

// Answering counts the GPUs that are not lost.
func (s Survey) Answering() (count int) {
	for _, gpu := range s.GPUs {
		if gpu.Lost == "" {
			count++
		}
	}
	return count
}
