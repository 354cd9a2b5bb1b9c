package plan

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	api "github.com/reconciletrace/reconciletrace/reconcilers/api/v1alpha1"
)

// generationPrefix tells a generation from a hash, which has no dash.
const generationPrefix = "generation-"

// Applied is the content of a Pod's hash annotation: a hash or a generation by config name.
type Applied map[string]string

func appliedTo(pod *corev1.Pod) (Applied, error) {
	var applied Applied
	text, present := pod.Annotations[api.ConfigHashAnnotation]
	if present && json.Unmarshal([]byte(text), &applied) != nil {
		return nil, fmt.Errorf("annotation %s of Pod %s is not a JSON object of strings; remove it to apply every config again",
			api.ConfigHashAnnotation, pod.Name)
	}
	return applied, nil
}

func (a Applied) String() string {
	text, _ := json.Marshal(a)
	return string(text)
}

func (a Applied) with(configs []api.Config) Applied {
	result := Applied{}
	maps.Copy(result, a)
	for _, config := range configs {
		if version := versionText(config); version != "" {
			result[config.Name] = version
		}
	}
	return result
}

func versionText(config api.Config) string {
	if config.Generation > 0 {
		return generationPrefix + strconv.FormatInt(config.Generation, 10)
	}
	return config.Hash
}

func (a Applied) version(name string) api.ConfigVersion {
	if number, ok := strings.CutPrefix(a[name], generationPrefix); ok {
		generation, _ := strconv.ParseInt(number, 10, 64)
		return api.ConfigVersion{Name: name, Generation: max(generation, 0)}
	}
	return api.ConfigVersion{Name: name, Hash: fmt.Sprintf("%.64s", a[name])} // the most that a status may hold
}

// Observed reports whether one of the versions that a Pod has satisfies want.
func Observed(has []api.ConfigVersion, want api.Config) bool {
	return versionText(want) == "" || slices.ContainsFunc(has, func(v api.ConfigVersion) bool {
		return v.Name == want.Name && v.Generation >= want.Generation && (want.Hash == "" || v.Hash == want.Hash)
	})
}

// versions lists what has been applied of the desired configs.
func (a Applied) versions(configs []api.Config) []api.ConfigVersion {
	var result []api.ConfigVersion
	for _, config := range configs {
		if a[config.Name] != "" {
			result = append(result, a.version(config.Name))
		}
	}
	return result
}

func (a Applied) pending(configs []api.Config) []api.Config {
	has := a.versions(configs)
	return slices.DeleteFunc(slices.Clone(configs), func(want api.Config) bool { return Observed(has, want) })
}

// Defaults returns the parameters that a config starts with.
func Defaults(definition api.ComponentDefinitionSpec, config string) map[string]string {
	values := map[string]string{}
	for _, parameter := range definition.Parameters {
		if parameter.Config == config && parameter.Default != "" {
			values[parameter.Name] = parameter.Default
		}
	}
	return values
}

// NeedsRestart reports whether a request names a static parameter. It fails on an unknown one.
func NeedsRestart(definition api.ComponentDefinitionSpec, request api.OpsRequestSpec) (bool, error) {
	static := map[string]bool{}
	for _, parameter := range definition.Parameters {
		if parameter.Config == request.Config {
			static[parameter.Name] = parameter.Static
		}
	}
	restart := false
	for _, name := range slices.Sorted(maps.Keys(request.Parameters)) {
		isStatic, known := static[name]
		if !known {
			return false, fmt.Errorf("config %q has no parameter %.64q; it has %q", request.Config, name, slices.Sorted(maps.Keys(static)))
		}
		restart = restart || isStatic
	}
	return restart, nil
}

// NextConfig returns the version that follows config once its parameters are values.
func NextConfig(set *api.InstanceSet, config api.Config, values map[string]string, restart bool) api.Config {
	// A restart that some member still owes must not be lost to a later dynamic change.
	owed := set.Status.ObservedGeneration != set.Generation || slices.ContainsFunc(set.Status.Instances, func(m api.MemberStatus) bool {
		return m.DesiredState == api.Active && !Observed(m.Configs, config)
	})
	config.Restart = restart || config.Restart && owed
	if config.Generation > 0 {
		config.Generation++
	} else {
		config.Hash = Hash(values)
	}
	return config
}
