package bar

import "golang.org/x/sys/cpu"

func init() {
	if cpu.X86.HasAVX2 {
		storeLines, loadLines = storeStreaming, loadStreaming
	}
}

//go:noescape
func storeStreaming(window, src []byte)

//go:noescape
func loadStreaming(dst, window []byte)
