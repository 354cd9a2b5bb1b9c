package redact

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// maxMessage is the length in bytes at which a message is cut.
	maxMessage = 512
	// mask stands for one or more words that are not recorded.
	mask = "***"
)

// Filter keeps free text by the shape of its words. The zero value knows no names and no Secrets.
type Filter struct {
	// Whole turns the filter off.
	Whole bool
	// Seen, if set, reports whether the process has seen an object or a kind of that name.
	Seen    func(name string) bool
	Secrets *Secrets
}

// Text keeps plain words, small numbers, addresses and known names, and masks the rest.
func (f Filter) Text(text string) string {
	if f.Whole {
		return bounded(text)
	}
	return bounded(f.text(text))
}

var closers = map[rune]rune{'"': '"', '\'': '\'', '`': '`', '{': '}', '“': '”', '‘': '’', '«': '»'}

func (f Filter) text(text string) string {
	var out strings.Builder
	for text != "" && out.Len() <= maxMessage {
		open, opener := nextQuote(text)
		if open < 0 {
			out.WriteString(f.words(text))
			break
		}
		// Letters that touch a quote are part of the same value, as in a password that holds one.
		out.WriteString(f.words(strings.TrimRightFunc(text[:open], func(r rune) bool { return r < utf8.RuneSelf && isAlphanumeric(byte(r)) })))
		content, rest, closed := cutQuoted(text[open+utf8.RuneLen(opener):], opener)
		out.WriteString(string(opener) + f.quoted(content))
		if closed {
			out.WriteRune(closers[opener])
		}
		text = rest
	}
	return out.String()
}

func nextQuote(text string) (at int, opener rune) {
	for i, r := range text {
		apostrophe := r == '\'' && i > 0 && isAlphanumeric(text[i-1])
		if closers[r] != 0 && !apostrophe {
			return i, r
		}
	}
	return -1, 0
}

// cutQuoted ends a quotation at its closing mark, or with the text. A mark that a letter follows is
// inside the value.
func cutQuoted(text string, opener rune) (content, rest string, closed bool) {
	depth, escaped := 1, false
	for i, r := range text {
		switch rest = text[min(len(text), i+utf8.RuneLen(closers[opener])):]; {
		case escaped:
		case r == closers[opener] && (rest == "" || !isAlphanumeric(rest[0])):
			if depth--; depth == 0 {
				return text[:i], rest, true
			}
		case r == opener && opener != closers[opener]:
			depth++
		}
		escaped = r == '\\' && !escaped
	}
	return text, "", false
}

func (f Filter) quoted(content string) string {
	switch {
	case content == "" || f.known(content):
		return content
	case strings.Contains(content, "://"):
		return f.url(content)
	case f.isAddress(content):
		return content
	}
	return mask
}

func (f Filter) known(name string) bool {
	return f.Seen != nil && !f.Secrets.has(name) && f.Seen(name)
}

var (
	// token splits a run without spaces into its word and the punctuation around it.
	token = regexp.MustCompile(`^([(\[<]*)(.*?)([)\]>,.:;!?]{0,4})$`)
	// announcesPassword matches what comes before a password that may read as a word.
	announcesPassword = regexp.MustCompile(`(?i)pass(word|wd|phrase)[:=]$`)
)

// words filters text that holds no quotation.
func (f Filter) words(text string) string {
	var out []string
	announced := false
	for field := range strings.FieldsSeq(text) {
		m := token.FindStringSubmatch(field)
		lead, word, trail := m[1], m[2], m[3]
		if announced || f.Secrets.has(field) || f.Secrets.has(strings.TrimRight(field, ",.:;")) {
			word = mask
		} else if !f.isAddress(lead + word) { // An IPv6 address has brackets of its own.
			word = f.word(word)
		}
		announced = announcesPassword.MatchString(field)
		if shown := lead + word + trail; shown != mask || len(out) == 0 || out[len(out)-1] != mask {
			out = append(out, shown)
		}
		if len(out) > maxMessage {
			break
		}
	}
	if len(out) == 0 {
		return text[:min(1, len(text))]
	}
	return space(text[0]) + strings.Join(out, " ") + space(text[len(text)-1])
}

func space(c byte) string {
	if strings.IndexByte(" \t\r\n", c) < 0 {
		return ""
	}
	return " "
}

func (f Filter) word(word string) string {
	switch {
	case f.Secrets.has(word):
		return mask
	case len(word) <= 2 && !slices.ContainsFunc([]byte(word), isAlphanumeric) && utf8.ValidString(word), smallNumber.MatchString(word), f.known(word), f.isAddress(word):
		return word
	}
	if key, value, ok := strings.Cut(word, "="); ok && isPlain(key) {
		if value == "" || !namesCredential(key) && !f.Secrets.has(value) && (smallNumber.MatchString(value) || f.known(value) || f.isAddress(value)) {
			return word
		}
		return key + "=" + mask
	}
	if strings.Contains(word, "://") {
		return f.url(word)
	}
	if from, to, ok := strings.Cut(word, "->"); ok && f.isAddress(from) && f.isAddress(to) {
		return word
	}
	if parts := compoundParts(word); len(parts) > 0 && !slices.ContainsFunc(parts, f.Secrets.has) {
		return word
	}
	return mask
}

// isAddress reports whether text is clearly a host, where nothing around it says so.
func (f Filter) isAddress(text string) bool {
	host, hasPort := splitAddress(text)
	if host == "" || f.Secrets.has(host) || f.Secrets.has(text) {
		return false
	}
	if _, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil || domainName.MatchString(host) {
		return true
	}
	return hasPort && !namesCredential(host) && (len(compoundParts(host)) > 0 || f.known(host))
}

var scheme = regexp.MustCompile(`^[a-z][a-z0-9+:]{0,19}$`)

// url keeps the scheme, the host and the port. It does not parse, since the URLs in errors are
// often the malformed ones: a password may hold any character, so the user ends at the last "@".
func (f Filter) url(text string) string {
	shown, rest, _ := strings.Cut(text, "://")
	if !scheme.MatchString(shown) || f.Secrets.has(shown) {
		return mask
	}
	shown += "://"
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		if strings.ContainsAny(rest[:at], "?=") {
			return shown + mask // The "@" may as well be in the query.
		}
		shown, rest = shown+mask+"@", rest[at+1:]
	}
	address := rest
	if end := strings.IndexAny(rest, "/?#;"); end >= 0 {
		address = rest[:end]
	}
	host, _ := splitAddress(address)
	switch {
	case host == "" || f.Secrets.has(host) || !f.isAddress(address) && !f.known(host) && len(compoundParts(host)) == 0:
		return shown + mask
	case len(rest) > len(address)+1:
		return shown + address + "/" + mask
	}
	return shown + address
}

// URL keeps of an address only its scheme, host and port.
func URL(address string) string {
	anyHost := Filter{Seen: func(string) bool { return true }}
	if strings.Contains(address, "://") {
		return anyHost.url(address)
	}
	return strings.TrimPrefix(anyHost.url("http://"+address), "http://")
}

// Explicit is for a string that the operator asked to have recorded. It is kept unless it is a
// Secret's value or a URL with a user.
func (f Filter) Explicit(text string) string {
	if !f.Whole && (f.Secrets.has(text) || strings.Contains(text, "://") && strings.ContainsAny(text, "@?")) {
		return Fingerprint(text)
	}
	return text
}

func bounded(text string) string {
	if len(text) > maxMessage {
		return strings.ToValidUTF8(text[:maxMessage], "") + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
