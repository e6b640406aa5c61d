package bar

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestEveryOffsetAndLength(t *testing.T) {
	page, err := unix.Mmap(-1, 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	require.NoError(t, err)
	window, random := Window(page), rand.NewChaCha8([32]byte{})
	wanted := make([]byte, len(page))
	sweep := func() {
		for offset := range 2 * lineBytes {
			for length := range 4 * lineBytes {
				// The odd start leaves the host's side unaligned too.
				data := make([]byte, length+1)[1:]
				_, _ = random.Read(data)
				if copy(wanted[offset:], data); length%2 == 0 {
					window.Store(offset, data)
				} else {
					require.NoError(t, window.Write(offset, data))
				}
				window.Flush()
				back := make([]byte, length+2)
				require.NoError(t, window.Read(offset, back[1:length+1]))
				require.True(t, bytes.Equal(wanted, page), "%d bytes written at %d", length, offset)
				require.Equal(t, append(append([]byte{0}, data...), 0), back)
			}
		}
	}
	sweep()
	storeLines, loadLines = storeAligned, loadAligned
	sweep()
}
