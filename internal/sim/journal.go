package sim

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Entry says that a process created a context on a GPU.
type Entry struct{ GPU, PID int }

// Alive reports whether the process, and so its context, still exists.
func (e Entry) Alive() bool { return unix.Kill(e.PID, 0) == nil }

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
