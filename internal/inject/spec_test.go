package inject

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"drop", " No_Wait : 3 ", "hang:", "slow:-1", "crash:1:2", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		spec, err := Parse(text)
		if err != nil {
			require.Zero(t, spec)
			return
		}
		again, err := Parse(spec.String())
		require.NoError(t, err)
		require.Equal(t, spec, again)
	})
}
