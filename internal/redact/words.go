package redact

import (
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// shortWord is the length up to which any letters are a word: tls, https, FATAL.
	shortWord = 5
	// longWord bounds one word, and longName words run together in CamelCase.
	longWord = 20
	longName = 80
)

// follows lists, for each letter, those that commonly come after it in English. Random letters soon
// make a pair that is not here.
var follows = [26]string{
	"bcdfgiklmnprstuvwxy", "abeijlorstuy", "aceghikloqrstuy", "acdefgijlmorstuvy", "abcdefghilmnopqrstuvwxy",
	"aefilorstuy", "aceghilmnorsu", "aeimorstuy", "abcdefglmnoprstvxz", "eou", "aegins", "acdefgilopstuvy", "abeimopsu",
	"abcdefghiklmnopqrstuvwy", "abcdefgiklmnoprstuvwx", "aceghiloprstuy", "lu", "abcdefgiklmnoprstuvwy",
	"acefhiklmopqstuwy", "acdefhilmoprstuwy", "abcdefgilmnoprst", "aeio", "aehinors", "aceipt", "ceilmnpst", "aeio",
}

var (
	// term matches the technical words that hold a digit.
	term = regexp.MustCompile(`^(?i:x509|utf8|base(32|64)|u?int(8|16|32|64)|float(32|64)|sha(1|256|512)|md5|http[123]|oauth2|ipv[46]|tcp[46]|k8s|s3|ec2|v\d{1,2}((alpha|beta)\d)?)$`)
	// A small number has up to four digits, and may have a fraction and a unit: 503, 1.5s, 2Gi, 1m30s, 2/3.
	smallNumber = regexp.MustCompile(`^-?\d{1,4}(/\d{1,4}|(\.\d{1,3})?(%|[nµum]?s|[KMGT]i?B?|[mh])?|(h\d\d?)?m\d\d?(\.\d{1,3})?s)$`)
	// hump matches one word of a CamelCase name, with the acronym before it.
	hump       = regexp.MustCompile(`^(?:([A-Z]{2,5}|[A-Z]{1,4}\d{1,3}|K8s)??([A-Z]?[a-z]+)|([A-Z]{1,5}|[A-Z]{1,4}\d{1,3})$)`)
	hostName   = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$`)
	domainName = regexp.MustCompile(`^([a-z0-9][a-z0-9-]{0,62}\.){2,8}[a-z]{2,8}$`)
	// shoutedStates are the phases that some operators write in capitals.
	shoutedStates = strings.Fields(`ACTIVE AVAILABLE COMPLETED CREATED CREATING DEGRADED DELETING DONE ERROR FAILED FINISHED HEALTHY
		INITIALIZING OK PENDING PROVISIONING READY RECONCILING RUNNING STARTING STOPPED SUCCEEDED SUCCESS SUSPENDED
		TERMINATING UNKNOWN UPDATING UPGRADING`)
)

func isLetter(c byte) bool       { return c|0x20 >= 'a' && c|0x20 <= 'z' }
func isAlphanumeric(c byte) bool { return isLetter(c) || c >= '0' && c <= '9' }

// IsWord reports whether a phase or a reason may be recorded: one word, or words in CamelCase.
func IsWord(text string) bool {
	first, second, joined := strings.Cut(strings.ReplaceAll(text, "_", "-"), "-")
	if text == strings.ToUpper(text) {
		return text == "" || slices.Contains(shoutedStates, text)
	}
	return isPlain(first) && (!joined || isPlain(second))
}

// isPlain reports whether text reads as a word, or as words in CamelCase.
func isPlain(text string) bool {
	switch {
	case text == "" || len(text) > longName:
		return false
	case len(text) <= shortWord && !slices.ContainsFunc([]byte(text), func(c byte) bool { return !isLetter(c) }):
		return true
	}
	return isCamelCase(text) || term.MatchString(text) || slices.Contains(shoutedStates, text)
}

func isCamelCase(text string) bool {
	words, acronyms, rare := 0, 0, 0
	for rest := text; rest != ""; {
		m := hump.FindStringSubmatch(rest)
		if m == nil || rest != text && rest[0] >= 'a' {
			return false
		}
		if rest = rest[len(m[0]):]; m[1]+m[3] != "" {
			acronyms++
		}
		if word := strings.ToLower(m[2]); word != "" {
			if len(word) > longWord || !strings.ContainsAny(word, "aeiouy") {
				return false
			}
			words, rare = words+1, rare+rarePairs(word)
		}
	}
	// Random letters of both cases make many short humps. One rare pair may be where two words meet.
	const meanLength = 3.5
	return acronyms <= min(words, 2) && float64(len(text)) >= meanLength*float64(words+acronyms) && rare <= 1
}

func rarePairs(word string) (rare int) {
	for i := 1; i < len(word); i++ {
		if strings.IndexByte(follows[word[i-1]-'a'], word[i]) < 0 {
			rare++
		}
	}
	return rare
}

// compoundParts splits read-only, can't, strconv.Atoi and spec.ports[0] into their words. It gives
// nil for anything else, and for three words in a row with hyphens, which may be a passphrase.
func compoundParts(text string) (parts []string) {
	for name := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune("./[]", r) }) {
		words := 0
		for part := range strings.FieldsFuncSeq(name, func(r rune) bool { return strings.ContainsRune("-_'", r) }) {
			if ordinal, err := strconv.ParseUint(part, 10, 8); err == nil && ordinal < 100 && len(parts) > 0 {
				continue
			}
			if words++; !isPlain(part) || words > 2 {
				return nil
			}
			parts = append(parts, part)
		}
	}
	return parts
}

// splitAddress takes a host, an IP address, or either with a port. It gives "" for anything else.
func splitAddress(text string) (host string, hasPort bool) {
	if _, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		return text, false
	}
	host = text
	if colon := strings.LastIndexByte(text, ':'); colon >= 0 {
		if _, err := strconv.ParseUint(text[colon+1:], 10, 16); err != nil {
			return "", false
		}
		host, hasPort = text[:colon], true
	}
	if _, err := netip.ParseAddr(strings.Trim(host, "[]")); err != nil && !hostName.MatchString(host) {
		return "", false
	}
	return host, hasPort
}
