package node

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Link is a PCIe link's generation and width. The zero Link is unknown.
type Link struct {
	Generation int `json:"generation"`
	Width      int `json:"width"`
}

// laneRates are bytes a second by generation, after line coding.
var laneRates = map[int]float64{
	1: 2.5e9 / 10, 2: 5e9 / 10,
	3: 8e9 / 8 * 128 / 130, 4: 16e9 / 8 * 128 / 130, 5: 32e9 / 8 * 128 / 130,
	6: 64e9 / 8 * 242 / 256,
}

// Known reports whether both generation and width are.
func (l Link) Known() bool { return l.Generation > 0 && l.Width > 0 }

// Rate is the link's bytes a second, one way.
func (l Link) Rate() float64 { return laneRates[l.Generation] * float64(l.Width) }

// Below reports whether the link is slower or narrower than another.
func (l Link) Below(other Link) bool { return l.Generation < other.Generation || l.Width < other.Width }

// Min returns what both links can do, ignoring one that is unknown.
func (l Link) Min(other Link) Link {
	switch {
	case !l.Known():
		return other
	case !other.Known():
		return l
	}
	return Link{min(l.Generation, other.Generation), min(l.Width, other.Width)}
}

// Max returns the higher generation and the greater width.
func (l Link) Max(other Link) Link {
	return Link{max(l.Generation, other.Generation), max(l.Width, other.Width)}
}

func (l Link) String() string { return fmt.Sprintf("gen%dx%d", l.Generation, l.Width) }

// ParseLink reads a link such as gen4x16.
func ParseLink(text string) (Link, error) {
	form := regexp.MustCompile(`^(?:gen)?([1-6])x(1|2|4|8|16)$`)
	match := form.FindStringSubmatch(strings.ToLower(strings.Join(strings.Fields(text), "")))
	if match == nil {
		return Link{}, errors.New("use gen1 to gen6 and x1, x2, x4, x8 or x16, as in gen4x16")
	}
	generation, _ := strconv.Atoi(match[1])
	width, _ := strconv.Atoi(match[2])
	return Link{generation, width}, nil
}

// Slot is what a GPU's way to the host is built to do.
type Slot struct {
	// Card is unknown if the GPU does not reach its host over PCIe.
	Card Link `json:"card"`
	// Port is the slot's own ability; unknown where a VM hides it.
	Port Link `json:"port"`
	// Uplink is the weakest link between the slot and the CPU.
	Uplink Link `json:"uplink"`
}

// oldestSlot is the least that a server slot holding a Volta or later card offers.
var oldestSlot = Link{Generation: 3, Width: 1}

// Expect returns the link that the card must train to. A declared link
// overrides the slot. A hidden slot can do at least the best seen in it.
func (s Slot) Expect(declared, bestSeen Link) Link {
	switch {
	case !s.Card.Known():
		return Link{}
	case declared.Known():
		return s.Card.Min(declared)
	case s.Port.Known():
		return s.Card.Min(s.Port)
	}
	return s.Card.Min(bestSeen.Max(oldestSlot))
}
