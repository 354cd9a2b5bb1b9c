package redact

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/reconciletrace/reconciletrace/internal/fieldpath"
)

const fingerprintBytes = 6

// fingerprintKey never leaves the process, so a fingerprint cannot be matched against guesses.
var fingerprintKey = rand.Text()

// Fingerprint is a keyed hash of decoded JSON. It is cut short, so it cannot be extended and needs
// no HMAC.
func Fingerprint(value any) string {
	input := append(make([]byte, 0, 256), fingerprintKey...)
	if s, ok := value.(string); ok {
		input = append(append(input, '"'), s...)
	} else if text := Literal(value); text != "" {
		input = append(input, text...)
	} else {
		input = append(input, fmt.Sprint(value)...)
	}
	sum := sha256.Sum256(input)
	return string(hex.AppendEncode(append(make([]byte, 0, 16), '#'), sum[:fingerprintBytes]))
}

// IsFingerprint reports whether a recorded key stands for another.
func IsFingerprint(text string) bool { return len(text) == 1+2*fingerprintBytes && text[0] == '#' }

// StandsFor reports whether recorded is key, or its fingerprint.
func StandsFor(recorded, key string) bool {
	return recorded == key || IsFingerprint(recorded) && recorded == Fingerprint(key)
}

// Literal is value as JSON, or empty for a number that JSON cannot hold.
func Literal(value any) string {
	switch v := value.(type) {
	case int64:
		return strconv.FormatInt(v, 10)
	case string:
		if fieldpath.ConsistsOf(v, "_-./:@ ") {
			return `"` + v + `"`
		}
	}
	text, _ := json.Marshal(value)
	return string(text)
}
