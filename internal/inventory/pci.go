package inventory

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/cpuset"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
)

// pciBus is the sysfs folder of PCI devices. What cannot be read there is unknown.
type pciBus string

func attribute(device, name string) string {
	text, _ := os.ReadFile(filepath.Join(device, name))
	return strings.TrimSpace(string(text))
}

// device returns a GPU's folder. sysfs spells addresses in lower case, with a shorter domain than NVML.
func (b pciBus) device(busID string) string {
	domain, rest, _ := strings.Cut(strings.ToLower(busID), ":")
	number, _ := strconv.ParseUint(domain, 16, 32)
	return filepath.Join(string(b), fmt.Sprintf("%04x:%s", number, rest))
}

// countGPUs counts NVIDIA's display and 3D controllers, whoever may use them.
func (b pciBus) countGPUs() (count int) {
	entries, _ := os.ReadDir(string(b))
	for _, entry := range entries {
		device := filepath.Join(string(b), entry.Name())
		if attribute(device, "vendor") == "0x10de" && strings.HasPrefix(attribute(device, "class"), "0x03") {
			count++
		}
	}
	return count
}

func (b pciBus) translated(busID string) bool {
	return strings.HasPrefix(attribute(b.device(busID), "iommu_group/type"), "DMA")
}

func (b pciBus) localCPUs(busID string) []int {
	cpus, _ := cpuset.Parse(attribute(b.device(busID), "local_cpulist"))
	return cpus.List()
}

// bridges returns what the port that holds the GPU can do, and the weakest bridge up to the root.
func (b pciBus) bridges(busID string) (port, weakest node.Link) {
	device, err := filepath.EvalSymlinks(b.device(busID))
	if err != nil {
		return port, weakest
	}
	port = ability(filepath.Dir(device))
	for bridge := filepath.Dir(device); ability(bridge).Known(); bridge = filepath.Dir(bridge) {
		weakest = weakest.Min(ability(bridge))
	}
	return port, weakest
}

func ability(bridge string) node.Link {
	speed, _, _ := strings.Cut(attribute(bridge, "max_link_speed"), " ")
	gigatransfers, _ := strconv.ParseFloat(speed, 64)
	width, _ := strconv.Atoi(attribute(bridge, "max_link_width"))
	return node.Link{Generation: slices.Index([]float64{2.5, 5, 8, 16, 32, 64}, gigatransfers) + 1, Width: width}
}
