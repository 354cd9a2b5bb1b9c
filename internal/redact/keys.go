package redact

import (
	"bytes"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconciletrace/reconciletrace/internal/fieldpath"
)

var (
	// credentialWords mark a key, wherever in it they stand, and all that is below it.
	credentialWords = bytes.Fields([]byte("password passwd passphrase passcode pwd secret token credential creds apikey accesskey privatekey"))
	// credentialEndings are too common for that. They mark only the key's own value.
	credentialEndings = bytes.Fields([]byte("key pin pass auth authorization bearer otp dsn salt cookie"))
	// referenceEndings say that a key only points at a credential.
	referenceEndings = bytes.Fields([]byte("name names ref refs"))
	// apiKeys are the fields that APIs commonly put below a credential's key.
	apiKeys = strings.Fields(`annotations audience defaultMode enabled expirationSeconds items key kind labels metadata mode
		name namespace optional password path secretKeyRef secretName secretRef token type username value valueFrom`)
)

// letters appends key's letters in lower case, so that api-key and APIKey read alike.
func letters(buf []byte, key string) []byte {
	for _, c := range []byte(key) {
		if isLetter(c) {
			buf = append(buf, c|0x20)
		}
	}
	return buf
}

func endsInAny(text []byte, endings [][]byte) bool {
	return slices.ContainsFunc(endings, func(ending []byte) bool { return bytes.HasSuffix(text, ending) })
}

// holdsCredentials reports whether anything at or below a key may be a credential.
func holdsCredentials(key string) bool {
	var buf [64]byte
	name := letters(buf[:0], key)
	return slices.ContainsFunc(credentialWords, func(word []byte) bool { return bytes.Contains(name, word) }) && !endsInAny(name, referenceEndings)
}

// namesCredential reports whether a key's own value may be a credential.
func namesCredential(key string) bool {
	var buf [64]byte
	return endsInAny(letters(buf[:0], key), credentialEndings) || holdsCredentials(key)
}

// isOpaque reports whether a key or a label's value may itself be a credential, or a URL with one.
func isOpaque(text string) bool {
	if strings.ContainsAny(text, "@=?&") || strings.Contains(text, "://") {
		return true
	}
	// Names and the hashes that Kubernetes puts in them are shorter than this.
	const tokenLength = 16
	if len(text) < tokenLength {
		return false
	}
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r > 127 || !isAlphanumeric(byte(r)) }) {
		if len(run) >= tokenLength && !isPlain(run) {
			return true
		}
	}
	return false
}

// Name is for a string that should be an object's name. Any other gives a fingerprint.
func Name(text string) string {
	if isOpaque(text) || !hostName.MatchString(text) {
		return Fingerprint(text)
	}
	return text
}

// Keys returns at with a fingerprint in place of each key that may be a secret.
func Keys(at fieldpath.Path) fieldpath.Path {
	shown, copied, below := at, false, false
	for i, step := range at {
		key := keyOf(&step)
		if *key != "" && !IsFingerprint(*key) && (isOpaque(*key) || below && !slices.Contains(apiKeys, *key)) {
			if !copied {
				shown, copied = slices.Clone(at), true
			}
			*keyOf(&shown[i]) = Fingerprint(*key)
		}
		below = below || step.Kind == fieldpath.Member && i+1 < len(at) && holdsCredentials(step.Name)
	}
	return shown
}

// keyOf points at the part of a step that a user may have chosen.
func keyOf(step *fieldpath.Step) *string {
	if step.Kind == fieldpath.Key {
		return &step.Value
	}
	return &step.Name
}

// underCredential reports whether the value at a path may be a credential, to judge by its keys.
func underCredential(at fieldpath.Path) bool {
	for i, step := range at {
		if step.Kind != fieldpath.Member {
			continue
		}
		own := i+1 == len(at) || i+2 == len(at) && at[i+1].Kind == fieldpath.Index
		if holdsCredentials(step.Name) || own && namesCredential(step.Name) || IsFingerprint(step.Name) || isOpaque(step.Name) {
			return true
		}
	}
	return false
}

// serverPath is a field path from an API error or warning, as a change would show it.
func serverPath(text string) string { return Keys(fieldpath.FromServer(text)).String() }

// Selector describes a list's selectors, either of which may be nil. It leaves out a field
// selector's values, which an index may have taken from any field.
func Selector(byLabel labels.Selector, byField fields.Selector) string {
	var terms []string
	if byLabel != nil {
		requirements, _ := byLabel.Requirements()
		for _, term := range requirements {
			terms = append(terms, labelTerm(term))
		}
	}
	if byField != nil {
		for _, term := range byField.Requirements() {
			terms = append(terms, "field:"+term.Field)
		}
	}
	return strings.Join(terms, ",")
}

func labelTerm(term labels.Requirement) string {
	key, values := term.Key(), term.ValuesUnsorted()
	if isOpaque(key) {
		key = Fingerprint(key)
	} else if !slices.ContainsFunc(values, isOpaque) && (len(values) == 0 || !namesCredential(key)) {
		return term.String()
	}
	for i, value := range values {
		values[i] = Fingerprint(value)
	}
	return strings.TrimSpace(key + " " + string(term.Operator()) + " " + strings.Join(values, " "))
}
