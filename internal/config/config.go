// Package config reads the operator's settings.
package config

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pelletier/go-toml/v2"

	"github.com/unjam-dev/unjam/internal/sys/safefile"
)

// Config is the content of config.toml.
type Config struct {
	Places   []string `toml:"places"`
	Ignore   []string `toml:"ignore"`
	ReadOnly bool     `toml:"read_only"`
}

// Load reads $XDG_CONFIG_HOME/unjam/config.toml. No file means no settings.
func Load() (Config, error) {
	home := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(home) {
		home = filepath.Join(os.Getenv("HOME"), ".config")
	}
	path := filepath.Join(home, "unjam", "config.toml")
	content, err := os.ReadFile(path)
	if safefile.Missing(err) {
		return Config{}, nil
	}
	var config Config
	if err == nil {
		err = toml.NewDecoder(bytes.NewReader(content)).DisallowUnknownFields().Decode(&config)
	}
	if err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}
