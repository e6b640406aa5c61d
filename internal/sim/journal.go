package sim

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/prometheus/procfs"
)

// Entry says that a process created a context on a GPU.
type Entry struct{ GPU, PID int }

// Alive reports whether the process, and so its context, still exists.
func (e Entry) Alive() bool {
	process, err := procfs.NewProc(e.PID)
	if err != nil {
		return false
	}
	// An orphan that has ended waits for init, which may be slow to reap it.
	stat, err := process.Stat()
	return err == nil && (stat.State != "Z" || stat.PPID != 1)
}

// ReadJournal returns the entries in a Scenario's Journal.
func ReadJournal(path string) (entries []Entry) {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		var e Entry
		if _, err := fmt.Sscanln(line, &e.GPU, &e.PID); err == nil {
			entries = append(entries, e)
		}
	}
	return entries
}

func noteContext(path string, gpu int) error {
	if path == "" {
		return nil
	}
	journal, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(journal, gpu, os.Getpid())
	return errors.Join(err, journal.Close())
}
