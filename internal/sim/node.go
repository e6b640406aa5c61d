// Package sim simulates a node of GPUs. The bytes are real and live in host
// memory; time is modelled, so rates and verdicts do not depend on the machine.
package sim

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

const (
	// MaxGPUs is the size of the largest node.
	MaxGPUs = 16

	// A simulated GPU stands for one of modelBytes, with its memory and the probes' buffers shrunk alike.
	modelBytes = 4 << 30
	shrink     = 64
	sms        = 8
)

var gen5x16 = node.Link{Generation: 5, Width: 16}

// Node is both the device.Driver and the node.Monitor of simulated GPUs.
type Node struct {
	scenario Scenario
	gpus     []*gpu

	// mutex guards the GPUs' changing fields and everything below.
	mutex sync.Mutex
	timeline
	addressSpace
	contexts int
}

type gpu struct {
	GPU
	node      *Node
	identity  node.Identity
	allocated int
	copies    int
}

// UUID returns the UUID of the card in a slot.
func UUID(slot int) string { return fmt.Sprintf("GPU-51a%05x-0000-4000-8000-%012x", slot, slot) }

// New makes a node.
func New(count int, scenario Scenario) *Node {
	n := &Node{scenario: scenario}
	for slot := range count {
		g := &gpu{GPU: scenario.GPUs[slot], node: n}
		if g.Removed {
			continue
		}
		g.GPU.Link, g.HostRate, g.NVLinks = cmp.Or(g.GPU.Link, gen5x16), cmp.Or(g.HostRate, 1), cmp.Or(g.NVLinks, 18)
		g.identity = node.Identity{
			Index: len(n.gpus), UUID: cmp.Or(g.UUID, UUID(slot)), PCIBusID: fmt.Sprintf("00000000:%02X:00.0", 0x1a+slot),
			Model: "Simulated GPU", Serial: fmt.Sprintf("SIM%04d", slot), ModuleID: strconv.Itoa(slot + 1),
			VBIOS: "simulated", DriverVersion: "simulated",
		}
		n.gpus = append(n.gpus, g)
	}
	return n
}

func (n *Node) find(uuid string) (*gpu, error) {
	for _, g := range n.gpus {
		if g.identity.UUID == uuid && !g.Lost {
			return g, nil
		}
	}
	return nil, verdict.Problemf(verdict.GPULost, "no simulated GPU answers as %s", uuid)
}

// Survey implements node.Monitor.
func (n *Node) Survey() (node.Survey, error) {
	if n.scenario.HangSurvey {
		time.Sleep(math.MaxInt64)
	}
	if n.scenario.Driver != "" {
		return node.Survey{}, verdict.Problemf(n.scenario.Driver, "the simulated driver does not start")
	}
	survey := node.Survey{Hidden: n.scenario.Hidden}
	for _, g := range n.gpus {
		survey.GPUs = append(survey.GPUs, g.describe())
	}
	return survey, nil
}

func (g *gpu) describe() node.GPU {
	if g.Lost {
		return node.GPU{Identity: node.Identity{Index: g.identity.Index}, Lost: "the simulated GPU has fallen off the bus"}
	}
	described := node.GPU{
		Identity: g.identity, Minor: g.identity.Index, Capability: "9.0", MemoryBytes: modelBytes, Occupancy: g.Occupancy(),
		Mode: g.Mode, MPS: g.MPS, MIG: g.MIG, Confidential: g.Confidential, IOMMU: g.IOMMU,
	}
	for _, peer := range g.node.gpus {
		switch {
		case peer == g || peer.Lost || g.NoPeers || peer.NoPeers:
		case g.NVLinkRate(peer.identity) > 0:
			described.NVLinkPeers = append(described.NVLinkPeers, peer.identity.UUID)
		default:
			described.PCIePeers = append(described.PCIePeers, peer.identity.UUID)
		}
	}
	return described
}

// Open implements node.Monitor.
func (n *Node) Open(identity node.Identity) (node.Sensor, error) { return n.find(identity.UUID) }

// Driver starts the simulated CUDA driver.
func (n *Node) Driver() (device.Driver, error) {
	for fd, noise := range n.scenario.Noise {
		_, _ = unix.Write(fd, []byte(strings.Repeat(noise, 1+n.scenario.NoiseRepeats)))
	}
	if code := n.scenario.InitError; code != 0 {
		return nil, device.Error{Call: "cuInit", Code: code}
	}
	return driver{n}, nil
}

type driver struct{ node *Node }

// Visible follows CUDA's rules: indexes or UUID prefixes, up to the first entry that is neither.
func (d driver) Visible() ([]string, error) {
	var all, visible []string
	for i, g := range d.node.gpus {
		if order := d.node.scenario.CUDAOrder; order != nil {
			g = d.node.gpus[order[i]]
		}
		all = append(all, g.identity.UUID)
	}
	list, set := os.LookupEnv("CUDA_VISIBLE_DEVICES")
	if !set {
		return all, nil
	}
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.TrimSpace(entry)
		index, err := strconv.Atoi(entry)
		if err != nil {
			index = slices.IndexFunc(all, func(uuid string) bool { return entry != "" && strings.HasPrefix(uuid, entry) })
		}
		if index < 0 || index >= len(all) {
			break
		}
		visible = append(visible, all[index])
	}
	return visible, nil
}

func (d driver) Open(uuid string) (device.Device, error) {
	g, err := d.node.find(uuid)
	if err != nil {
		return nil, err
	}
	return g.newContext()
}
