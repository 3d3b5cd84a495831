package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// contexts is the file of saved servers and credentials.
type contexts struct {
	Current  string             `json:"current,omitempty"`
	Contexts map[string]profile `json:"contexts"`
}

func unknownContext(name string) error {
	return fmt.Errorf("there is no context %q: 'millrace context list' shows those that are saved", name)
}

func contextsPath() (string, error) {
	if path := os.Getenv("MILLRACE_CONTEXTS"); path != "" {
		return path, nil
	}
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("%w: name a file for contexts with MILLRACE_CONTEXTS", err)
	}
	return filepath.Join(dir, "millrace", "contexts.json"), nil
}

func loadContexts() (saved contexts, _ error) {
	path, err := contextsPath()
	if err != nil {
		return saved, nil // With no home, nothing can have been saved.
	}
	text, err := os.ReadFile(path)
	if text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff"))); errors.Is(err, fs.ErrNotExist) || (err == nil && len(text) == 0) {
		return saved, nil
	} else if err != nil {
		return saved, fmt.Errorf("read the saved contexts: %w", err)
	}
	if err := json.Unmarshal(text, &saved); err != nil {
		// The parser's own words may quote a secret.
		return saved, fmt.Errorf("%s is not a file of contexts: mend it or delete it", path)
	}
	return saved, nil
}

// save replaces the file whole, with one that only its owner can read.
func (c contexts) save() error {
	path, err := contextsPath()
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(c, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".contexts-") // with mode 0600
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(append(text, '\n'))
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
