// Package inject breaks a device's transfers in software, over either back end.
package inject

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Kind is a way to break.
type Kind string

// The kinds.
const (
	Bitflip     Kind = "bitflip"
	Drop        Kind = "drop"
	Truncate    Kind = "truncate"
	Misplace    Kind = "misplace"
	NoKernel    Kind = "no-kernel"
	Slow        Kind = "slow"
	Hang        Kind = "hang"
	Crash       Kind = "crash"
	PeerBitflip Kind = "peer-bitflip"
	NoWait      Kind = "no-wait"
)

// Kinds names every kind.
var Kinds = []string{
	string(Bitflip), string(Drop), string(Truncate), string(Misplace), string(NoKernel),
	string(Slow), string(Hang), string(Crash), string(PeerBitflip), string(NoWait),
}

// Spec aims a kind at a GPU: in every probe, or in the one named.
type Spec struct {
	Kind  Kind   `json:"kind"`
	GPU   int    `json:"gpu"`
	Probe string `json:"probe,omitempty"`
}

// Parse reads KIND[:GPU].
func Parse(text string) (Spec, error) {
	kind, gpu, aimed := strings.Cut(text, ":")
	spec := Spec{Kind: Kind(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(kind)), "_", "-"))}
	if !slices.Contains(Kinds, string(spec.Kind)) {
		return Spec{}, fmt.Errorf("use KIND or KIND:GPU, where KIND is one of %s", strings.Join(Kinds, ", "))
	}
	if aimed {
		index, err := strconv.ParseUint(strings.TrimSpace(gpu), 10, 16)
		if err != nil {
			return Spec{}, fmt.Errorf("name the GPU by its index, as in %s:3", spec.Kind)
		}
		spec.GPU = int(index)
	}
	return spec, nil
}

func (s Spec) String() string { return fmt.Sprintf("%s:%d", s.Kind, s.GPU) }

// Damage is what happens to one transfer. The zero Damage is none.
type Damage struct {
	Kind Kind
	// Bitflip XORs Length bytes from Offset with Mask. Truncate moves only Offset bytes.
	Offset, Length int
	Mask           byte
}

// Transfer describes a copy, a memset or a BAR access that is about to happen.
type Transfer struct {
	Bytes int
	// Peer is set if it runs between two contexts' device memory.
	Peer bool
	// InPlace is set if its source is its destination.
	InPlace bool
}

// Fault decides how a device misbehaves. The zero Fault is a sound device.
type Fault struct {
	// Damage is asked about each transfer.
	Damage           func(Transfer) Damage
	NoKernel, NoWait bool
}

// Fault returns the fault that a kind stands for.
func (k Kind) Fault() Fault {
	return Fault{NoKernel: k == NoKernel, NoWait: k == NoWait, Damage: func(t Transfer) Damage {
		damage := Damage{Kind: k, Offset: t.Bytes / 2, Length: 1, Mask: 1}
		if k == PeerBitflip && t.Peer {
			damage.Kind = Bitflip
		}
		return damage
	}}
}
