package e2e

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/apptest"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/sim"
)

// kubelet has one pod with one container, or never answers if that is nil.
type kubelet struct {
	api.UnimplementedPodResourcesListerServer
	container *api.ContainerResources
}

func (k kubelet) List(ctx context.Context, _ *api.ListPodResourcesRequest) (*api.ListPodResourcesResponse, error) {
	if k.container == nil {
		<-ctx.Done()
	}
	return &api.ListPodResourcesResponse{PodResources: []*api.PodResources{
		{Namespace: "research", Name: "<b>train</b>", Containers: []*api.ContainerResources{k.container}},
	}}, nil
}

func startKubelet(t *testing.T, socket string, container *api.ContainerResources) (stop func()) {
	listener, err := net.Listen("unix", socket)
	require.NoError(t, err)
	server := grpc.NewServer()
	api.RegisterPodResourcesListerServer(server, kubelet{container: container})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return server.Stop
}

func TestGPUsThatPodsHoldAreSkipped(t *testing.T) {
	dir, err := os.MkdirTemp("", "kubelet") // a test's own folder is too long for a socket
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	socket, n := filepath.Join(dir, "kubelet.sock"), apptest.NewNode(t, 4, sim.Scenario{})
	server := apptest.Serve(t, n.Flags("--probes=vadd", "--kubelet.socket=unix://"+socket)...)

	require.Equal(t, one(0), server.Await("probe_skipped gpu=3 reason=busy", 1).Values("pod_resources_up"))
	stop := startKubelet(t, socket, nil)
	require.Equal(t, one(0), server.AwaitChange(surveyTime, 2).Values("pod_resources_up"), "a kubelet that hangs")
	stop()
	require.Empty(t, n.Contexts(3))

	stop = startKubelet(t, socket, &api.ContainerResources{
		Devices: []*api.ContainerDevices{
			{ResourceName: "nvidia.com/gpu", DeviceIds: []string{sim.UUID(0)}},
			{ResourceName: "nvidia.com/gpu.shared", DeviceIds: []string{sim.UUID(1) + "::3"}},
			{ResourceName: "rdma/hca", DeviceIds: []string{"3"}},
		},
		DynamicResources: []*api.DynamicResource{{ClaimResources: []*api.ClaimResource{{DriverName: "gpu.nvidia.com", DeviceName: "gpu-2"}}}},
	})
	scrape := server.Await("probe_success gpu=3", 1)
	require.Len(t, scrape.Values("probe_skipped reason=allocated"), 3)
	require.Equal(t, one(1), scrape.Values("pod_resources_up"))
	require.Empty(t, slices.Concat(n.Contexts(0), n.Contexts(1), n.Contexts(2)))
	require.Contains(t, server.Get("/"), "research/&lt;b&gt;train")

	own := apptest.Command([]string{"GPU_DATAPATH_KUBELET_SOCKET=" + socket}, append([]string{"check"}, n.Flags("--probes=vadd", "--gpus=0")...)...)
	require.Zero(t, apptest.Finish(t, own).Exit, "a check's GPU is its own")

	stop()
	startKubelet(t, socket, &api.ContainerResources{})
	server.Await("probe_success gpu=2", 1)
}
