package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

const (
	// Version is the format that this program writes. It reads no later one.
	Version = 1

	fileName = "state.json"
	// maxFileBytes is several times what the bounds on cards and failures allow.
	maxFileBytes = 32 << 20
)

// Trouble is a kind of failure of the state folder.
type Trouble string

// The troubles. After all but Unwritable, what is stored is unknown.
const (
	Unreadable Trouble = "unreadable"
	Damaged    Trouble = "damaged"
	Newer      Trouble = "newer"
	Unwritable Trouble = "unwritable"
)

// Error is a failure of the state folder.
type Error struct {
	Trouble Trouble
	Path    string
	Err     error
}

func (e *Error) Error() string {
	advice := map[Trouble]string{
		Unreadable: "Fix the path or its permissions; until then, stored failures are unknown",
		Damaged:    "It may hold a failure, so it is left as it is; look at it, then move it away",
		Newer:      "It is left as it is; upgrade this program, or move the file away",
		Unwritable: "Free some space or fix the mount; until then, new results are kept in memory only",
	}
	return fmt.Sprintf("state file %s is %s: %v. %s.", e.Path, e.Trouble, e.Err, advice[e.Trouble])
}

// Blind reports whether a stored failure could be hidden by the error.
func (e *Error) Blind() bool { return e != nil && e.Trouble != Unwritable }

// envelope is the file.
type envelope struct {
	Version int             `json:"version"`
	CRC32   uint32          `json:"crc32"`
	State   json.RawMessage `json:"state"`
}

// stored is a State as the envelope holds it.
type stored struct {
	Updated  time.Time                 `json:"updated"`
	Driver   *verdict.Problem          `json:"driver_problem,omitempty"`
	Cards    []Card                    `json:"cards"`
	Records  []Record                  `json:"records"`
	Latches  map[string]verdict.Result `json:"latches"`
	Failures []verdict.Result          `json:"failures"`
}

func encode(s *State) ([]byte, error) {
	body, err := json.Marshal(stored{s.Updated, s.Driver, s.SortedCards(), s.SortedRecords(), s.Latches, s.Failures})
	return seal(body), err
}

func seal(body []byte) []byte {
	return fmt.Appendf(nil, "{\"version\":%d,\"crc32\":%d,\"state\":%s}\n", Version, crc32.ChecksumIEEE(body), body)
}

func decode(text []byte) (*State, Trouble, error) {
	var outer envelope
	err := json.Unmarshal(text, &outer)
	switch {
	case outer.Version > Version:
		return nil, Newer, fmt.Errorf("its format is version %d, and this program knows %d", outer.Version, Version)
	case err != nil:
		return nil, Damaged, err
	case outer.Version != Version:
		return nil, Damaged, errors.New("it has no version")
	}
	// The sum is of the compact form, so a file that was only reindented still opens.
	var body bytes.Buffer
	if json.Compact(&body, outer.State) != nil || crc32.ChecksumIEEE(body.Bytes()) != outer.CRC32 {
		return nil, Damaged, errors.New("its checksum is wrong")
	}
	var content stored
	if err := json.Unmarshal(outer.State, &content); err != nil {
		return nil, Damaged, err
	}
	s := newState()
	s.Updated, s.Driver, s.Failures = content.Updated, content.Driver, content.Failures
	for _, card := range content.Cards {
		s.Cards[card.UUID] = card
	}
	for _, record := range content.Records {
		s.Records[record.Subject] = record
	}
	maps.Copy(s.Latches, content.Latches)
	return s, "", nil
}

// file is a state with the text that it is stored as.
type file struct {
	*State
	text []byte
}

// read returns the state in a folder, which is known if its text has not changed.
// It takes no lock, since files are replaced whole. No file is an empty state.
func read(dir string, known file) (file, *Error) {
	path := filepath.Join(dir, fileName)
	opened, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return file{State: newState()}, nil
	} else if err != nil {
		return file{}, &Error{Unreadable, path, err}
	}
	defer opened.Close()
	text, err := io.ReadAll(io.LimitReader(opened, maxFileBytes))
	if err != nil {
		return file{}, &Error{Unreadable, path, err}
	}
	if known.text != nil && bytes.Equal(text, known.text) {
		return known, nil
	}
	s, trouble, err := decode(text)
	if err != nil {
		return file{}, &Error{trouble, path, err}
	}
	return file{s, text}, nil
}

// write replaces the file, under the folder's lock. It returns the text beside an error if only the last sync failed.
func write(dir string, s *State) (text []byte, err error) {
	// What killed writers left behind.
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if leftover, _ := filepath.Match("."+fileName+"*", entry.Name()); leftover {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	if text, err = encode(s); err != nil {
		return nil, err
	}
	// Readable by all: `status` runs as other users than the writers.
	if err := renameio.WriteFile(filepath.Join(dir, fileName), text, 0o644, renameio.WithTempDir(dir), renameio.WithStaticPermissions(0o644)); err != nil {
		return nil, err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return text, err
	}
	return text, errors.Join(folder.Sync(), folder.Close())
}
