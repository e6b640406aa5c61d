package main

import (
	"image"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheJSONIsCurrent(t *testing.T) {
	for name, build := range dashboards {
		wanted, err := render(build())
		require.NoError(t, err)
		committed, err := os.ReadFile(name)
		require.NoError(t, err)
		require.Equal(t, string(wanted), string(committed), "run go generate ./dashboards")
	}
}

func TestPanelsAreDescribedAndDoNotOverlap(t *testing.T) {
	for name, build := range dashboards {
		board, err := build().Build()
		require.NoError(t, err)
		var taken []image.Rectangle
		for _, item := range board.Panels {
			p, at := item.Panel, item.Panel.GridPos
			require.NotEmpty(t, *p.Description, *p.Title)
			require.NotEmpty(t, *p.FieldConfig.Defaults.Unit, *p.Title)
			area := image.Rect(int(at.X), int(at.Y), int(at.X+at.W), int(at.Y+at.H))
			require.True(t, !area.Empty() && area.Max.X <= 24, "%s in %s", *p.Title, name)
			for _, other := range taken {
				require.False(t, area.Overlaps(other), "%s in %s", *p.Title, name)
			}
			taken = append(taken, area)
		}
	}
}
