package redact

import (
	"regexp"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/reconciletrace/reconciletrace/model"
)

// A phrase is wording that the API server or its admission chain always uses for one cause. Its
// named groups capture only what is certain to be a name.
type phrase struct {
	class   model.Class
	pattern *regexp.Regexp
}

func newPhrase(class model.Class, pattern string) phrase {
	return phrase{class, regexp.MustCompile(strings.NewReplacer(
		"NAME", `(?P<name>[\w.:-]{1,253}?)`, `"`, `\\*"`, // The text may have been quoted again.
	).Replace(pattern))}
}

// phrases are tried in order. Those that introduce a third party's text come first, so that nothing
// is taken from that text.
var phrases = []phrase{
	newPhrase(model.WebhookDenied, `admission webhook "NAME" denied the request`),
	newPhrase(model.WebhookDown, `failed calling webhook "NAME"`),
	newPhrase(model.ConversionFailed, `conversion webhook for \S+, Kind=(?P<kind>\w+) failed`),
	newPhrase(model.PolicyDenied, `ValidatingAdmissionPolicy 'NAME' .*denied request`),
	newPhrase(model.NotPermitted, `is forbidden: User ".*?" cannot (?P<verb>[a-z]+) resource "(?P<resource>[a-z0-9.-]+)`),
	newPhrase(model.QuotaExceeded, `is forbidden: exceeded quota: NAME, requested: (?P<limits>\S+),`),
	newPhrase(model.QuotaUnspecified, `is forbidden: failed quota: NAME: must specify (?P<limits>[\w./,-]+)`),
	newPhrase(model.OutOfRange, `is forbidden: \[?(?:maximum|minimum) (?P<limits>[\w./-]+) usage per `),
	newPhrase(model.PodSecurity, `is forbidden: violates PodSecurity "NAME"`),
	newPhrase(model.NamespaceTerminating, `is forbidden: unable to create new content in namespace NAME because`),
	newPhrase(model.Missing, `is forbidden: error looking up service account \S+: (?P<kind>serviceaccount) "NAME" not found`),
	newPhrase(model.Missing, `is forbidden: no (?P<kind>PriorityClass) with name NAME was found`),
	newPhrase(model.Missing, `is forbidden: pod rejected: (?P<kind>RuntimeClass) "NAME" not found`),
	newPhrase(model.Missing, `^(?P<kind>\w+)[\w.-]* "NAME" not found$`),
	newPhrase(model.Exists, `^(?:object is being deleted: )?(?P<kind>\w+)[\w.-]* "NAME" already exists$`),
}

var (
	immutable = regexp.MustCompile(`(?i)immutable|may not change|^Forbidden: updates to \w+ spec for fields other than`)
	amount    = regexp.MustCompile(`=[^,]*`)
	limitList = regexp.MustCompile(`^[\w./,-]{1,256}$`)
)

// classify fills in the cause that message states, if it is one of the known phrases.
func classify(failure *model.Failure, message string) {
	message = message[:min(len(message), 4*maxMessage)]
	for _, p := range phrases {
		m := p.pattern.FindStringSubmatch(message)
		if m == nil {
			continue
		}
		failure.Class = p.class
		for i, group := range p.pattern.SubexpNames() {
			switch group {
			case "name":
				failure.Name = m[i]
			case "kind":
				failure.Kind = kindNamed(m[i])
			case "verb":
				failure.Verb, failure.RBAC = m[i], true
			case "resource":
				failure.Resource = m[i]
			case "limits":
				failure.Limits = limitList.FindString(amount.ReplaceAllString(m[i], ""))
			}
		}
		return
	}
}

var builtInKinds = sync.OnceValue(func() map[string]string {
	kinds := map[string]string{}
	for gvk := range clientgoscheme.Scheme.AllKnownTypes() {
		plural, singular := meta.UnsafeGuessKindToResource(gvk)
		kinds[plural.Resource], kinds[singular.Resource] = gvk.Kind, gvk.Kind
	}
	return kinds
})

// kindNamed gives "Secret" for "secrets". A custom resource keeps the name that the server used.
func kindNamed(resource string) string {
	if kind, ok := builtInKinds()[resource]; ok {
		return kind
	}
	return resource
}
