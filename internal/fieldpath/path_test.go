package fieldpath

import "testing"

func TestUnder(t *testing.T) {
	for path, want := range map[string]bool{"spec.a": true, "spec.a.b": true, "spec.a[0]": true, "spec.ab": false, "spec": false} {
		if Under(path, "spec.a") != want {
			t.Errorf("Under(%q) = %v", path, !want)
		}
	}
}

func TestFromServer(t *testing.T) {
	for text, want := range map[string]string{
		`.spec.containers[name="db"].image`:                                 `spec.containers[name=db].image`,
		`.spec.containers[name="a"].ports[containerPort=80,protocol="TCP"]`: `spec.containers[name=a].ports[containerPort=80]`,
		`.spec.users[name="MARK]"].role`:                                    `spec.users[*].role`,
		`.spec.tags[="MARK"]`:                                               `spec.tags[*]`,
		`.metadata.finalizers[="a/b"]`:                                      `metadata.finalizers["a/b"]`,
		`.metadata.labels.app.kubernetes.io/name`:                           `metadata.labels["app.kubernetes.io/name"]`,
		`spec.env[3].value`:                                                 `spec.env[3].value`,
		`data[a.conf]`:                                                      `data["a.conf"]`,
		`spec.users[MARK]`:                                                  `spec.users[*]`,
		`MARK is wrong`:                                                     ``,
		``:                                                                  ``,
	} {
		if got := FromServer(text).String(); got != want {
			t.Errorf("FromServer(%q) = %q, want %q", text, got, want)
		}
	}
}
