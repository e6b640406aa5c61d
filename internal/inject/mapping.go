package inject

import (
	"bytes"
	"time"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
)

type faultyMapping struct {
	device.Mapping
	fault *Fault
}

type access func(offset int, data []byte) (time.Duration, error)

func (m faultyMapping) Store(offset int, src []byte) (time.Duration, error) {
	return m.write(m.Mapping.Store, offset, src)
}

func (m faultyMapping) Write(offset int, src []byte) (time.Duration, error) {
	return m.write(m.Mapping.Write, offset, src)
}

func (m faultyMapping) write(write access, offset int, src []byte) (total time.Duration, err error) {
	err = m.fault.strike(Transfer{Bytes: len(src)},
		func(shift, length int) error {
			took, err := write(offset+shift, src[:length])
			total += took
			return err
		},
		func(damage Damage) error {
			wrong := bytes.Clone(src[damage.Offset:][:damage.Length])
			damage.flipIn(wrong)
			_, err := write(offset+damage.Offset, wrong)
			return err
		})
	return total, err
}

func (m faultyMapping) Read(offset int, dst []byte) (total time.Duration, err error) {
	err = m.fault.strike(Transfer{Bytes: len(dst)},
		func(shift, length int) error {
			took, err := m.Mapping.Read(offset, dst[shift:shift+length])
			total += took
			return err
		},
		func(damage Damage) error {
			damage.flipIn(dst[damage.Offset:][:damage.Length])
			return nil
		})
	return total, err
}
