package node

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Selector picks a GPU by index, by UUID or the start of one, or by PCI address.
type Selector struct {
	text  string
	index int
	uuid  string
	pci   string
}

// Compiled on first use, since every worker is this binary too.
var (
	uuidForm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[0-9a-f]{4}[0-9a-f-]{0,32}$`) })
	pciForm  = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:([0-9a-f]{1,8}):)?([0-9a-f]{2}:[0-9a-f]{2})(?:\.0)?$`)
	})
)

// Items splits a list at commas and white space.
func Items(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }

// ParseSelector reads a selector in any case, with or without "GPU-" or the PCI domain.
func ParseSelector(text string) (Selector, error) {
	s := Selector{text: strings.TrimSpace(text), index: -1}
	lower := strings.ToLower(s.text)
	if index, err := strconv.ParseUint(lower, 10, 16); err == nil && len(lower) < 4 {
		s.index = int(index)
	} else if s.pci = canonicalPCI(lower); s.pci == "" {
		s.uuid = strings.TrimPrefix(lower, "gpu-")
		if !uuidForm().MatchString(s.uuid) {
			return Selector{}, errors.New("use an index (3), a UUID (GPU-8f6e…) or a PCI address (0000:3b:00.0)")
		}
	}
	return s, nil
}

func canonicalPCI(address string) string {
	match := pciForm().FindStringSubmatch(strings.ToLower(address))
	if match == nil {
		return ""
	}
	return strings.TrimLeft(match[1], "0") + ":" + match[2]
}

func (s Selector) String() string { return s.text }

// Matches reports whether the selector fits a GPU.
func (s Selector) Matches(gpu Identity) bool {
	switch {
	case s.index >= 0:
		return gpu.Index == s.index
	case s.pci != "":
		return canonicalPCI(gpu.PCIBusID) == s.pci
	}
	return strings.HasPrefix(strings.ToLower(gpu.UUID), "gpu-"+s.uuid)
}

// Select returns the UUIDs that the selectors pick, or all if there are none.
// The error names each selector that does not pick exactly one GPU.
func Select(selectors []Selector, gpus []Identity) (uuids []string, err error) {
	var all, known, wrong []string
	for _, gpu := range gpus {
		all, known = append(all, gpu.UUID), append(known, fmt.Sprintf("%d (%s)", gpu.Index, gpu.UUID))
	}
	if len(selectors) == 0 {
		return all, nil
	}
	for _, s := range selectors {
		matches := slices.DeleteFunc(slices.Clone(gpus), func(gpu Identity) bool { return !s.Matches(gpu) })
		if len(matches) == 1 {
			uuids = append(uuids, matches[0].UUID)
		} else {
			wrong = append(wrong, fmt.Sprintf("%q matches %d GPUs", s, len(matches)))
		}
	}
	if wrong != nil {
		err = fmt.Errorf("--gpus: %s; the choices are [%s]", strings.Join(wrong, ", "), strings.Join(known, ", "))
	}
	return uuids, err
}
