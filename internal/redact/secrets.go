package redact

import (
	"bytes"
	"encoding/base64"
	"hash/maphash"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	// maxSecretWords bounds a Secrets at about a megabyte.
	maxSecretWords = 50_000
	// A longer value is a file or a key, whose words are either common or masked by their shape.
	maxSecretValue = 256
)

var secretSeed = maphash.MakeSeed()

// Secrets holds hashes of the values of the Secrets that one reconcile has handled. The zero value
// is empty, and so is nil.
type Secrets struct {
	words map[uint64]struct{}
	// overflowed makes every word count as a value.
	overflowed bool
}

// Add notes the values of a Secret, typed or unstructured.
func (s *Secrets) Add(secret runtime.Object) {
	switch secret := secret.(type) {
	case *corev1.Secret:
		for _, value := range secret.Data {
			s.add(value)
		}
		for _, value := range secret.StringData {
			s.add([]byte(value))
		}
	case runtime.Unstructured:
		for _, field := range []string{"data", "stringData"} {
			values, _ := secret.UnstructuredContent()[field].(map[string]any)
			for _, value := range values {
				if text, _ := value.(string); len(text) <= 2*maxSecretValue {
					decoded, _ := base64.StdEncoding.DecodeString(text) // stringData is not encoded.
					s.add([]byte(text))
					s.add(decoded)
				}
			}
		}
	}
}

func (s *Secrets) add(value []byte) {
	if len(value) > maxSecretValue {
		return
	}
	if s.words == nil {
		s.words = map[uint64]struct{}{}
	}
	for word := range bytes.FieldsSeq(value) {
		if s.overflowed = s.overflowed || len(s.words) == maxSecretWords; s.overflowed {
			return
		}
		s.words[maphash.Bytes(secretSeed, word)] = struct{}{}
	}
}

func (s *Secrets) has(word string) bool {
	if s == nil || word == "" {
		return false
	}
	_, found := s.words[maphash.String(secretSeed, word)]
	return found || s.overflowed
}
