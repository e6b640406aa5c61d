package node

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzParseLink(f *testing.F) {
	for _, seed := range []string{"gen4x16", " Gen5 X8", "3x1", "gen7x16", "x16", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		link, err := ParseLink(text)
		require.Equal(t, err == nil, link.Rate() > 0)
		if err == nil {
			again, _ := ParseLink(link.String())
			require.Equal(t, link, again)
		}
	})
}

func FuzzParseSelector(f *testing.F) {
	for _, seed := range []string{"3", "GPU-8F6e", "0000:3b:00.0", "3B:00", "1:3b:00.0", "1234", "MIG-8f6e", "-1", ""} {
		f.Add(seed)
	}
	gpu := Identity{Index: 3, UUID: "GPU-8f6e0000-0000-4000-8000-000000000000", PCIBusID: "00000000:3B:00.0"}
	f.Fuzz(func(t *testing.T, text string) {
		selector, err := ParseSelector(text)
		if err != nil {
			return
		}
		require.False(t, selector.Matches(Identity{Index: -1}), "it matches a GPU with no identity")
		if selector.Matches(gpu) {
			require.Regexp(t, `^0*3$|^(gpu-)?8f6e|^(0+:)?3b:00`, strings.ToLower(selector.String()))
		}
	})
}

func TestPCIeRates(t *testing.T) {
	require.InDelta(t, 63.0e9, Link{5, 16}.Rate(), 0.1e9)
	require.InDelta(t, 15.75e9, Link{3, 16}.Rate(), 0.1e9)
	require.InDelta(t, 4e9, Link{2, 8}.Rate(), 0)
}
