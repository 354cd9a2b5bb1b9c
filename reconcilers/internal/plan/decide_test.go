package plan

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
)

var rules = Rules{ToolsImage: "example.com/acme/tools:9", ResizeInPlace: true}

func memory(quantity string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(quantity)}
}

func baseSpec() api.InstanceSpec {
	return api.InstanceSpec{
		Configs: []api.Config{
			{ConfigVersion: api.ConfigVersion{Name: "server", Hash: "a"}},
			{ConfigVersion: api.ConfigVersion{Name: "users", Generation: 5}},
		},
		Template: api.Template{
			Labels:         map[string]string{"app": "db"},
			InitContainers: []api.Container{{Name: "agent-init", Image: "acme/tools:1"}},
			Containers: []api.Container{
				{Name: "db", Image: "redis:8", Resources: corev1.ResourceRequirements{Limits: memory("1Gi")}},
				{Name: "agent", Image: "acme/tools:1"},
				{Name: "exporter", Image: "acme/tools:1"},
				{Name: "config-manager", Image: "other/tools:1"},
			},
		},
	}
}

// livePod is spec's Pod after defaulting, admission and other writers.
func livePod(spec api.InstanceSpec) *corev1.Pod {
	pod := NewPod("db-0", spec)
	pod.Labels["theirs"], pod.Annotations["theirs"] = "kept", "kept"
	for i, c := range pod.Spec.Containers {
		pod.Spec.Containers[i].Resources.Requests = c.Resources.Limits.DeepCopy()
		pod.Spec.Containers[i].VolumeMounts = append(pod.Spec.Containers[i].VolumeMounts, corev1.VolumeMount{Name: "token"})
	}
	pod.Spec.Containers = append([]corev1.Container{{Name: "mesh", Image: "mesh:1"}}, pod.Spec.Containers...)
	return pod
}

// situation is everything that Decide reads.
type situation struct {
	rules      Rules
	spec       api.InstanceSpec
	definition api.ComponentDefinitionSpec
	pod        *corev1.Pod
}

type change func(*situation)

func image(container, to string) change {
	return func(s *situation) {
		for _, list := range [][]api.Container{s.spec.Template.InitContainers, s.spec.Template.Containers} {
			for i := range list {
				if list[i].Name == container {
					list[i].Image = to
				}
			}
		}
	}
}

func update(p api.Policy) change  { return func(s *situation) { s.spec.PodUpdatePolicy = p } }
func upgrade(p api.Policy) change { return func(s *situation) { s.spec.PodUpgradePolicy = p } }
func defined(p api.Policy) change {
	return func(s *situation) { s.definition.Policies = api.Policies{PodUpdatePolicy: p, PodUpgradePolicy: p} }
}
func generation(n int64) change { return func(s *situation) { s.spec.Configs[1].Generation = n } }

func dynamic(s *situation)     { s.spec.Configs[0].Hash = "b" }
func restartFlag(s *situation) { s.spec.Configs[0].Restart = true }
func label(s *situation)       { s.spec.Template.Labels["tier"] = "" }
func args(s *situation)        { s.spec.Template.Containers[0].Args = []string{"--fast"} }
func limit(s *situation)       { s.spec.Template.Containers[0].Resources.Limits = memory("2Gi") }
func annotation(key string) change {
	return func(s *situation) { s.spec.Template.Annotations = map[string]string{key: "1"} }
}

var (
	tools     = image("agent", "acme/tools:2")
	initTools = image("agent-init", "acme/tools:2")
	database  = image("db", "redis:9")
	recreate  = upgrade(api.ReCreate)
)

func TestDecide(t *testing.T) {
	type changes = []change
	tests := map[string]struct {
		changes changes
		want    string
	}{
		"nothing":                     {nil, "None"},
		"dynamic config":              {changes{dynamic}, "InPlace reconfigure"},
		"static config":               {changes{dynamic, restartFlag}, "Recreate switchover"},
		"static config, applied":      {changes{restartFlag}, "None"},
		"later generation":            {changes{generation(6)}, "InPlace reconfigure"},
		"earlier generation":          {changes{generation(4)}, "None"},
		"two configs":                 {changes{dynamic, generation(6)}, "InPlace reconfigure reconfigure"},
		"no hash annotation":          {changes{func(s *situation) { s.pod.Annotations = nil }}, "InPlace reconfigure reconfigure"},
		"revision":                    {changes{args}, "Recreate switchover"},
		"restart annotation":          {changes{annotation(api.RestartAnnotation)}, "Recreate switchover"},
		"another volume":              {changes{func(s *situation) { s.spec.VolumeClaims = []api.VolumeClaim{{Name: "data"}} }}, "Recreate switchover"},
		"label":                       {changes{label}, "InPlace"},
		"annotation":                  {changes{annotation("note")}, "InPlace"},
		"our own key in the template": {changes{annotation(api.ConfigHashAnnotation)}, "None"},
		"image":                       {changes{database}, "InPlace switchover"},

		"limit":                       {changes{limit}, "InPlace switchover resize"},
		"limit and config":            {changes{limit, dynamic}, "InPlace switchover resize reconfigure"},
		"limit in other units":        {changes{func(s *situation) { s.spec.Template.Containers[0].Resources.Limits = memory("1024Mi") }}, "None"},
		"first limit":                 {changes{func(s *situation) { s.spec.Template.Containers[1].Resources.Limits = memory("1Mi") }}, "InPlace switchover resize"},
		"stated request":              {changes{func(s *situation) { s.spec.Template.Containers[0].Resources.Requests = memory("1Mi") }}, "InPlace switchover resize"},
		"limit without /resize":       {changes{limit, func(s *situation) { s.rules.ResizeInPlace = false }}, "Recreate switchover"},
		"limit of an init container":  {changes{func(s *situation) { s.spec.Template.InitContainers[0].Resources.Limits = memory("1Mi") }}, "Recreate switchover"},
		"defaulted request, old ways": {changes{func(s *situation) { s.rules.Old.HashOnResize = true }}, "InPlace switchover resize"},

		"strict, in place":                {changes{update(api.StrictInPlace), dynamic}, "InPlace reconfigure"},
		"strict, revision":                {changes{update(api.StrictInPlace), args}, "Refuse"},
		"strict, static config":           {changes{update(api.StrictInPlace), dynamic, restartFlag}, "Refuse"},
		"strict against ReCreate":         {changes{update(api.StrictInPlace), recreate, label, database}, "Refuse"},
		"ReCreate, label":                 {changes{update(api.ReCreate), label}, "Recreate switchover"},
		"ReCreate, nothing":               {changes{update(api.ReCreate), recreate}, "None"},
		"update policy skips images":      {changes{update(api.ReCreate), database}, "InPlace switchover"},
		"upgrade policy is only images":   {changes{recreate, label}, "InPlace"},
		"strict upgrades allow revisions": {changes{upgrade(api.StrictInPlace), args}, "Recreate switchover"},
		"definition's ReCreate wins":      {changes{defined(api.ReCreate), upgrade(api.StrictInPlace), database}, "Recreate switchover"},
		"the same for updates":            {changes{defined(api.ReCreate), update(api.PreferInPlace), label}, "Recreate switchover"},
		"otherwise the user wins":         {changes{defined(api.StrictInPlace), update(api.PreferInPlace), args}, "Recreate switchover"},
		"definition where user is silent": {changes{defined(api.StrictInPlace), args}, "Refuse"},

		"tools":                       {changes{recreate, tools}, "InPlace"},
		"tools by digest, mirrored":   {changes{recreate, image("agent", "mirror:5000/acme/tools@sha256:00")}, "InPlace"},
		"tools with init":             {changes{recreate, tools, initTools}, "InPlace"},
		"init only":                   {changes{recreate, initTools}, "Recreate switchover"},
		"tools and the database":      {changes{recreate, tools, database}, "Recreate switchover"},
		"tools and a config":          {changes{recreate, tools, dynamic}, "Recreate switchover"},
		"tools and the revision":      {changes{recreate, tools, args}, "Recreate switchover"},
		"tools to another repository": {changes{recreate, image("agent", "other/tools:2")}, "Recreate switchover"},
		"tools from another":          {changes{recreate, image("config-manager", "acme/tools:2")}, "Recreate switchover"},
		"unlisted name":               {changes{recreate, image("exporter", "acme/tools:2")}, "Recreate switchover"},
		"no tools image configured":   {changes{recreate, tools, func(s *situation) { s.rules.ToolsImage = "" }}, "Recreate switchover"},
		"registry only":               {changes{recreate, image("agent", "localhost/acme/tools:1"), image("db", "docker.io/library/redis:8")}, "None"},
		"tools, old ways":             {changes{recreate, tools, func(s *situation) { s.rules.Old.RecreateForTools = true }}, "Recreate switchover"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			s := situation{rules: rules, spec: baseSpec(), pod: livePod(baseSpec())}
			for _, apply := range test.changes {
				apply(&s)
			}
			d, err := s.rules.Decide(s.pod, s.spec, s.definition)
			if got := describe(d); err != nil || got != test.want {
				t.Fatalf("got %q (%s; %s), %v; want %q", got, d.Policy, d.Reason(), err, test.want)
			}
			if d.Write != InPlace {
				return
			}
			updated := Updated(Resized(s.pod, s.spec), s.spec, d)
			if again, _ := s.rules.Decide(updated, s.spec, s.definition); again.Write != None {
				t.Errorf("the write leaves: %s", again.Reason())
			}
			if updated.Labels["theirs"] != "kept" {
				t.Error("the write drops another's label")
			}
			_, stale := updated.Annotations[api.StaleInitAnnotation]
			if want := strings.Contains(d.Reason(), "agent-init"); stale != want {
				t.Errorf("stale init = %t, want %t", stale, want)
			}
		})
	}
}

func describe(d Decision) string {
	text := string(d.Write)
	if d.Switchover {
		text += " switchover"
	}
	if d.Resize {
		text += " resize"
	}
	return text + strings.Repeat(" reconfigure", len(d.Configs))
}

func TestMalformedHashIsNamedButNotQuoted(t *testing.T) {
	for _, text := range []string{"", "secret", `["secret"]`, `{"secret":1}`, `{"secret":"a"`} {
		pod := livePod(baseSpec())
		pod.Annotations[api.ConfigHashAnnotation] = text
		_, err := rules.Decide(pod, baseSpec(), api.ComponentDefinitionSpec{})
		if err == nil || !strings.Contains(err.Error(), api.ConfigHashAnnotation) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
