package allocation

import (
	"testing"

	"github.com/stretchr/testify/require"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/sim"
)

var gpus = []node.GPU{
	{Identity: node.Identity{Index: 0, UUID: sim.UUID(0)}, Minor: 0},
	{Identity: node.Identity{Index: 1, UUID: sim.UUID(1)}, Minor: 2},
	{Identity: node.Identity{Index: 2, UUID: sim.UUID(2)}, Minor: 1},
}

func claimed(container *api.ContainerResources) (indexes []int) {
	for _, claim := range claims(&api.PodResources{Containers: []*api.ContainerResources{container}}) {
		for _, gpu := range gpus {
			if claim(gpu) {
				indexes = append(indexes, gpu.Index)
			}
		}
	}
	return indexes
}

func device(resource, id string) *api.ContainerResources {
	return &api.ContainerResources{Devices: []*api.ContainerDevices{{ResourceName: resource, DeviceIds: []string{id}}}}
}

func dynamic(resource *api.ClaimResource) *api.ContainerResources {
	return &api.ContainerResources{DynamicResources: []*api.DynamicResource{{ClaimResources: []*api.ClaimResource{resource}}}}
}

func TestDeviceIDs(t *testing.T) {
	for container, wanted := range map[*api.ContainerResources][]int{
		device("nvidia.com/gpu", sim.UUID(1)+"::12"):                                                                  {1},
		device("nvidia.com/a100", sim.UUID(2)):                                                                        {2},
		device("nvidia.com/gpu", sim.UUID(9)):                                                                         nil,
		device("nvidia.com/gpu", "MIG"+sim.UUID(1)[3:]):                                                               nil,
		device("nvidia.com/gpu", "nvidia0/vgpu1"):                                                                     {0},
		device("nvidia.com/gpu", "0::1"):                                                                              {0},
		device("nvidia.com/gpu", "something new"):                                                                     {0, 1, 2},
		device("nvidia.com/hostdev", "0000:3b:00.1"):                                                                  nil,
		dynamic(&api.ClaimResource{DriverName: "gpu.nvidia.com", DeviceName: "gpu-1"}):                                {1, 2},
		dynamic(&api.ClaimResource{DriverName: "gpu.nvidia.com", DeviceName: "gpu-0-mig-19-0-1"}):                     {0},
		dynamic(&api.ClaimResource{DriverName: "compute-domain.nvidia.com", DeviceName: "channel-0"}):                 nil,
		dynamic(&api.ClaimResource{CdiDevices: []*api.CDIDevice{{Name: "k8s.gpu.nvidia.com/claim=0a1b-2c3d-gpu-0"}}}): {0},
	} {
		require.Equal(t, wanted, claimed(container), container)
	}
}

func FuzzDeviceIDs(f *testing.F) {
	f.Add("", "::3")
	f.Add("nvidia1", "")
	f.Fuzz(func(t *testing.T, before, after string) {
		require.NotPanics(t, func() { claimed(device("nvidia.com/gpu", before+after)) })
		require.Contains(t, claimed(device("any", sim.UUID(1)+after)), 1)
	})
}
