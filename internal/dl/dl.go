// Package dl calls into C libraries that are loaded at run time.
package dl

import (
	"fmt"
	"sync"

	"github.com/ebitengine/purego"
)

// Library is a shared library. It stays loaded until the process exits.
type Library struct {
	handle  uintptr
	symbols sync.Map
}

// Open loads a library, and checks that it has the functions named.
func Open(path string, required ...string) (*Library, error) {
	handle, err := purego.Dlopen(path, purego.RTLD_LAZY|purego.RTLD_LOCAL)
	if err != nil {
		return nil, err
	}
	library := &Library{handle: handle}
	for _, name := range required {
		if library.Lookup(name) == 0 {
			return nil, fmt.Errorf("%s has no function %s", path, name)
		}
	}
	return library, nil
}

// Lookup returns the address of a function, or 0 if the library has none of that exact name.
func (l *Library) Lookup(name string) uintptr {
	if address, ok := l.symbols.Load(name); ok {
		return address.(uintptr)
	}
	address, _ := purego.Dlsym(l.handle, name)
	l.symbols.Store(name, address)
	return address
}

// Call calls a function that returns a C int. Convert Go pointers to uintptr
// in the argument list itself, which keeps them alive and in place.
//
//go:uintptrescapes
func (l *Library) Call(name string, args ...uintptr) int32 {
	result, _, _ := purego.SyscallN(l.Lookup(name), args...)
	return int32(result)
}
