package commands

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

// mayHoldService passes UTF-16 too, which is then refused by name.
var mayHoldService = regexp.MustCompile(`(?i)kind["']?\s*:\s*["']?(Service(List)?|TargetGroupBinding)\b|\x00`)

// eachManifestFile takes a file, a folder, or "-" for stdin. It skips those of a folder's files that are no manifests
// of Services, such as a chart's values.
func eachManifestFile(root string, stdin io.Reader, visit func(name string, text []byte) error) error {
	read := func(name string) error {
		text, err := readManifestText(name, stdin)
		if err == nil && (name == root || mayHoldService.Match(text)) {
			err = visit(name, text)
		}
		if err != nil {
			return fmt.Errorf("-f %s: %w", name, err)
		}
		return nil
	}
	if info, err := os.Stat(root); root == "-" || err != nil || !info.IsDir() {
		return read(root)
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "."):
			return filepath.SkipDir
		case entry.IsDir(), !slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(path)):
			return nil
		}
		return read(path)
	})
}

func readManifestText(name string, source io.Reader) ([]byte, error) {
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, errors.Unwrap(err)
		}
		defer file.Close()
		source = file
	}
	text, err := io.ReadAll(io.LimitReader(unicode.UTF8BOM.NewDecoder().Reader(source), maxManifestBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxManifestBytes {
		return nil, fmt.Errorf("larger than the limit of %d MiB", maxManifestBytes>>20)
	}
	// YAML takes these for line breaks too, but the libraries that split it into documents do not.
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))), nil
}
