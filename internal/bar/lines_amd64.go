package bar

//go:noescape
func storeLines(window, src []byte)

//go:noescape
func loadLines(dst, window []byte)
