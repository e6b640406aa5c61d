package verdict

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
)

// Leg is the step at which data went wrong.
type Leg string

// The legs.
const (
	HostToDevice   Leg = "host_to_device"
	DeviceToHost   Leg = "device_to_host"
	DeviceToDevice Leg = "device_to_device"
	HostToHost     Leg = "host_to_host"
	Kernel         Leg = "kernel"
	Memset         Leg = "memset"
	DeviceMemory   Leg = "device_memory"
	Peer           Leg = "peer"
	CPUToBAR       Leg = "cpu_to_bar"
	BARToCPU       Leg = "bar_to_cpu"
)

// Hex is a number that people read as bits. Its JSON form is a string.
type Hex uint64

func (h Hex) String() string { return fmt.Sprintf("0x%08x", uint64(h)) }

// MarshalText implements encoding.TextMarshaler.
func (h Hex) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hex) UnmarshalText(text []byte) error {
	value, err := strconv.ParseUint(string(text), 0, 64)
	*h = Hex(value)
	return err
}

// Fault is one transfer that delivered wrong data.
type Fault struct {
	Leg  Leg    `json:"leg"`
	Path Path   `json:"path,omitempty"`
	Case string `json:"case,omitempty"`
	// Bytes is the size of the destination.
	Bytes int `json:"bytes"`
	// Mismatches counts the 32-bit words that differ, guard words included.
	Mismatches  uint64 `json:"mismatches"`
	FlippedBits Hex    `json:"flipped_bits"`
	First       []Word `json:"first,omitempty"`
	// Silent is set when a checking kernel gave no proof that it ran.
	Silent bool `json:"checker_silent,omitempty"`
	// SM computed the first wrong sum.
	SM *int `json:"sm,omitempty"`
	// DeviceAddress is that of the first wrong word, if it is in device memory.
	DeviceAddress Hex `json:"device_address,omitempty"`
	// CPUMapped says whether the worker's CPU could reach DeviceAddress.
	CPUMapped *bool `json:"cpu_mapped,omitempty"`
}

// Word is a wrong word. An offset outside the destination is in a guard.
type Word struct {
	Offset   int `json:"offset"`
	Expected Hex `json:"expected"`
	Actual   Hex `json:"actual"`
}

// WrongWords puts a count of mismatches into words.
func WrongWords(count uint64) string {
	if count == 1 {
		return "1 wrong word"
	}
	return fmt.Sprint(count, " wrong words")
}

func (f Fault) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "leg %s", f.Leg)
	if where := strings.Trim(string(f.Path)+", "+f.Case, ", "); where != "" {
		fmt.Fprintf(&text, " (%s)", where)
	}
	if f.Silent {
		text.WriteString(": a checking kernel did not run")
	}
	if f.Mismatches > 0 {
		fmt.Fprintf(&text, ": %s in %d bytes, flipped bits %s", WrongWords(f.Mismatches), f.Bytes, f.FlippedBits)
	}
	if len(f.First) > 0 {
		fmt.Fprintf(&text, ", first at offset %d: expected %s, got %s", f.First[0].Offset, f.First[0].Expected, f.First[0].Actual)
	}
	if f.SM != nil {
		fmt.Fprintf(&text, ", on SM %d", *f.SM)
	}
	return text.String()
}

// Evidence is what a hardware return needs beside the faults themselves.
type Evidence struct {
	// Cards has the GPU, then its peer.
	Cards []Card `json:"cards"`
	// Suspects are the UUIDs that a mismatch is held against.
	Suspects []string  `json:"suspects,omitempty"`
	LastPass time.Time `json:"last_pass,omitzero"`
	Replay   string    `json:"replay"`
}

// Card is a GPU at the time of a failure.
type Card struct {
	node.Identity
	node.Health
}
