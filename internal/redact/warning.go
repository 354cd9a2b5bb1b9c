package redact

import "regexp"

var (
	fieldWarning = regexp.MustCompile(`^((?:unknown|duplicate) field) "(.*)"$`)
	// fixedWarning matches the start of the server's own warnings, as far as they hold no value.
	fixedWarning = regexp.MustCompile(`^(?:` +
		`[a-z0-9./]{1,128} [A-Z]\w{0,63} is deprecated(?: in v[\d.]+\+)?(?:, unavailable in v[\d.]+\+)?(?:; use [a-z0-9./]{1,128} [A-Z]\w{0,63}$)?` +
		`|would violate PodSecurity "\w{1,16}:[\w.]{1,16}"` +
		`|Validation failed for ValidatingAdmissionPolicy '[a-z0-9.-]{1,253}')`)
	leadingPath = regexp.MustCompile(`^((?:metadata|spec|status|data)[.\[]\S*):`)
)

// Warning keeps of a server's warning the field that it is about, and wording that is known to hold
// no value. An ellipsis stands for the rest: a webhook may show a value without quoting it.
func Warning(text string) string {
	if m := fieldWarning.FindStringSubmatch(text); m != nil {
		return m[1] + ` "` + serverPath(m[2]) + `"`
	}
	if fixed := fixedWarning.FindString(text); fixed == text {
		return bounded(text)
	} else if fixed != "" {
		return bounded(fixed) + " …"
	}
	if m := leadingPath.FindStringSubmatch(text); m != nil {
		return serverPath(m[1]) + ": …"
	}
	return "…"
}
