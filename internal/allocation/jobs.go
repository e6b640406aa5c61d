package allocation

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
)

// Jobs are the files that a batch scheduler's prolog has left: one a job, listing its GPUs.
type Jobs struct {
	gpus map[string][]node.Selector
	err  error
}

// Read reads a folder of jobs. One that does not exist has none.
func Read(dir string) Jobs {
	jobs := Jobs{gpus: map[string][]node.Selector{}}
	if dir == "" {
		return jobs
	}
	entries, err := os.ReadDir(dir)
	jobs.note(err)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		list, err := os.ReadFile(path)
		jobs.note(err)
		for _, item := range node.Items(string(list)) {
			selector, err := node.ParseSelector(item)
			if err != nil {
				jobs.note(fmt.Errorf("%s has %.40q: %w", path, item, err))
				break
			}
			jobs.gpus[entry.Name()] = append(jobs.gpus[entry.Name()], selector)
		}
	}
	return jobs
}

func (j *Jobs) note(err error) {
	if j.err == nil && !errors.Is(err, fs.ErrNotExist) {
		j.err = err
	}
}

// Mark sets Holder on the jobs' GPUs, or HolderUnknown on all if a job's could not be read.
func (j Jobs) Mark(gpus []node.GPU) {
	for i := range gpus {
		if j.err != nil {
			gpus[i].HolderUnknown = j.err.Error()
		}
		for _, job := range slices.Sorted(maps.Keys(j.gpus)) {
			if slices.ContainsFunc(j.gpus[job], func(s node.Selector) bool { return s.Matches(gpus[i].Identity) }) {
				gpus[i].Holder = "job " + job
			}
		}
	}
}

// HasMoreThan reports whether a job has come since an earlier reading.
func (j Jobs) HasMoreThan(earlier Jobs) bool {
	for job := range j.gpus {
		if earlier.gpus[job] == nil {
			return true
		}
	}
	return false
}
