package allocation

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
)

const (
	timeout       = 2 * time.Second
	maxReplyBytes = 16 << 20
)

func markPods(ctx context.Context, socket string, gpus []node.GPU) error {
	pods, err := list(ctx, socket)
	if err != nil {
		return fmt.Errorf("the kubelet does not answer on %s: %w", socket, err)
	}
	for _, pod := range pods {
		for _, claimed := range claims(pod) {
			hold(gpus, "pod "+pod.GetNamespace()+"/"+pod.GetName(), claimed)
		}
	}
	return nil
}

// list connects anew each time, since a kubelet that restarts makes a new socket.
func list(ctx context.Context, socket string) ([]*api.PodResources, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	connection, err := grpc.NewClient("passthrough:///kubelet",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplyBytes)),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}))
	if err != nil {
		return nil, err
	}
	defer connection.Close()
	reply, err := api.NewPodResourcesListerClient(connection).List(ctx, &api.ListPodResourcesRequest{})
	return reply.GetPodResources(), err
}

func claims(pod *api.PodResources) (all []claim) {
	for _, container := range pod.GetContainers() {
		for _, devices := range container.GetDevices() {
			for _, id := range devices.GetDeviceIds() {
				all = append(all, claimOf(id, strings.HasPrefix(devices.GetResourceName(), "nvidia.com/gpu")))
			}
		}
		for _, dynamic := range container.GetDynamicResources() {
			for _, resource := range dynamic.GetClaimResources() {
				if resource.GetDeviceName() != "" {
					all = append(all, claimOf(resource.GetDeviceName(), resource.GetDriverName() == "gpu.nvidia.com"))
					continue
				}
				// Before Kubernetes 1.31, a claim shows only its CDI devices.
				for _, device := range resource.GetCdiDevices() {
					all = append(all, claimOf(device.GetName(), strings.Contains(device.GetName(), "gpu.nvidia.com/")))
				}
			}
		}
	}
	return all
}

// Compiled on first use, since every worker is this binary too.
var (
	uuidForm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(gpu|mig)-[0-9a-f]{8}-[0-9a-f-]{27}`) })
	// 0::1 is an index and nvidia0/vgpu1 a minor number. DRA's gpu-0 is either, by the driver's version.
	numberForm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:^|^nvidia|gpu-)(\d{1,3})(?:$|::|/|-mig)`) })
)

// claimOf reads a device's ID. A UUID counts in any resource, with any suffix,
// such as time-slicing's. A GPU resource with an ID of unknown form may be any GPU.
func claimOf(id string, isGPU bool) claim {
	id = strings.ToLower(id)
	if uuid := uuidForm().FindString(id); uuid != "" || !isGPU {
		return func(gpu node.GPU) bool { return uuid != "" && strings.EqualFold(gpu.UUID, uuid) }
	}
	match := numberForm().FindStringSubmatch(id)
	if match == nil {
		return func(node.GPU) bool { return true }
	}
	number, _ := strconv.Atoi(match[1])
	return func(gpu node.GPU) bool { return gpu.Index == number || gpu.Minor == number }
}
