package diagnose_test

import (
	"context"
	"flag"
	"log"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/reconciletrace/reconciletrace/internal/demo/localcluster"
)

var cluster *localcluster.Cluster

func TestMain(m *testing.M) {
	// The scenarios mostly wait, so more of them than there are cores can run at once.
	if err := flag.Set("test.parallel", "10"); err != nil {
		log.Fatal(err)
	}
	ctrl.SetLogger(logr.Discard())
	code := m.Run()
	if cluster != nil {
		if err := cluster.Stop(); err != nil {
			log.Fatal(err)
		}
	}
	os.Exit(code)
}

var startCluster = sync.OnceValue(func() (err error) {
	type props = apiextensionsv1.JSONSchemaProps
	anything := props{Type: "object", XPreserveUnknownFields: new(true)}
	text := props{Type: "string"}
	releases := props{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{
		Schema: &props{Type: "object", Properties: map[string]props{"name": text, "notes": text}},
	}}
	cluster, err = localcluster.Start(context.Background(), localcluster.Options{CRDs: []*apiextensionsv1.CustomResourceDefinition{
		crd("Widget", anything, true),
		crd("Gadget", anything, false),
		crd("Chart", props{Type: "object", Properties: map[string]props{"releases": releases, "channel": text, "vendor": text}}, true),
	}})
	return err
})

var testGroup = kschema.GroupVersion{Group: "test.example.com", Version: "v1"}

func crd(kind string, spec apiextensionsv1.JSONSchemaProps, statusSubresource bool) *apiextensionsv1.CustomResourceDefinition {
	plural := strings.ToLower(kind) + "s"
	version := apiextensionsv1.CustomResourceDefinitionVersion{
		Name: testGroup.Version, Served: true, Storage: true,
		Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{
			Type:       "object",
			Properties: map[string]apiextensionsv1.JSONSchemaProps{"spec": spec, "status": {Type: "object", XPreserveUnknownFields: new(true)}},
		}},
	}
	if statusSubresource {
		version.Subresources = &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}}
	}
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + testGroup.Group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: testGroup.Group, Scope: apiextensionsv1.NamespaceScoped,
			Names:    apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{version},
		},
	}
}

// Chart is a typed custom resource whose Go struct loses an empty note, and lacks spec.vendor.
type Chart struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Channel  string `json:"channel,omitempty"`
		Releases []struct {
			Name  string `json:"name"`
			Notes string `json:"notes,omitempty"`
		} `json:"releases,omitempty"`
	} `json:"spec"`
}

func (c *Chart) DeepCopyObject() kruntime.Object {
	clone := *c
	clone.ObjectMeta, clone.Spec.Releases = *c.DeepCopy(), slices.Clone(c.Spec.Releases)
	return &clone
}

type ChartList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Chart `json:"items"`
}

func (c *ChartList) DeepCopyObject() kruntime.Object {
	clone := *c
	clone.Items = slices.Clone(c.Items)
	return &clone
}

// Gadget has Chart's Go type, and a schema that allows anything.
type Gadget struct {
	Chart `json:",inline"`
}

func (g *Gadget) DeepCopyObject() kruntime.Object { return &Gadget{*g.Chart.DeepCopyObject().(*Chart)} }

type GadgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Gadget `json:"items"`
}

func (g *GadgetList) DeepCopyObject() kruntime.Object {
	clone := *g
	clone.Items = slices.Clone(g.Items)
	return &clone
}

var testScheme = sync.OnceValue(func() *kruntime.Scheme {
	s := kruntime.NewScheme()
	if err := clientgoscheme.AddToScheme(s); err != nil {
		panic(err)
	}
	s.AddKnownTypes(testGroup, &Chart{}, &ChartList{}, &Gadget{}, &GadgetList{})
	metav1.AddToGroupVersion(s, testGroup)
	return s
})
