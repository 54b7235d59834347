// Package textfile reads the files that users write.
package textfile

import (
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrTooLarge is for callers to reword with their own limit.
var ErrTooLarge = errors.New("the text is too large")

// Read returns at most maxBytes of UTF-8 with no byte-order mark. Such a mark may also announce UTF-16.
func Read(source io.Reader, maxBytes int64) ([]byte, error) {
	decoded := transform.NewReader(source, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	text, err := io.ReadAll(io.LimitReader(decoded, maxBytes+1))
	if err != nil {
		return nil, err
	}
	if int64(len(text)) > maxBytes {
		return nil, ErrTooLarge
	}
	return text, nil
}
