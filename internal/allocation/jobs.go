package allocation

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
)

// markJobs reads the files that a batch scheduler's prolog has left: one a job, listing its GPUs.
// A folder or a file that is not there is a job that has ended.
func markJobs(dir string, gpus []node.GPU) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		list, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, item := range node.Items(string(list)) {
			selector, err := node.ParseSelector(item)
			if err != nil {
				return fmt.Errorf("%s has %.40q: %w", path, item, err)
			}
			hold(gpus, "job "+entry.Name(), func(gpu node.GPU) bool { return selector.Matches(gpu.Identity) })
		}
	}
	return nil
}
