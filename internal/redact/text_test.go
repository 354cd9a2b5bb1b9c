package redact

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciletrace/reconciletrace/internal/redact/leaktest"
)

func TestTextKeepsWhatTellsTheCause(t *testing.T) {
	filter := Filter{Seen: func(name string) bool { return slices.Contains([]string{"db-7f9c2", "prod/db-7f9c2"}, name) }}
	for _, text := range []string{
		`dial tcp 10.0.3.7:5432: connect: connection refused`,
		`dial tcp [fd00::1]:5432: i/o timeout`,
		`read tcp 10.0.0.1:50000->10.0.0.2:5432: read: connection reset by peer`,
		`lookup mydb.c9akciq32.us-east-1.rds.amazonaws.com on 10.96.0.10:53: no such host`,
		`x509: certificate signed by unknown authority`,
		`context deadline exceeded (Client.Timeout exceeded while awaiting headers)`,
		`rpc error: code = Unavailable desc = the server can't answer`,
		`Pod "db-7f9c2" is in CrashLoopBackOff, was OOMKilled 3 times in 1m30s, and prod/db-7f9c2 has 2/3 ready`,
		`runtime error: invalid memory address or nil pointer dereference`,
		`spec.containers[0].image: must not be read-only, status=503`,
		`S3BucketNotFound: failed to reconcile statefulset for postgresql at db:5432`,
		`no matches for kind ServiceMonitor in monitoring.coreos.com`,
	} {
		if got := filter.Text(text); got != text {
			t.Errorf("%s\nbecame\n%s", text, got)
		}
	}
}

func TestTextMasksTheRest(t *testing.T) {
	for text, want := range map[string]string{
		`Get "https://user:hunter@api.example.com:8443/v1?token=hunter": EOF`: `Get "https://***@api.example.com:8443/***": EOF`,
		`cannot reach redis://:a/b@cache:6379`:                                `cannot reach redis://***@cache:6379`,
		`parse "postgres://admin:hunter two": invalid port`:                   `parse "postgres://***": invalid port`,
		`strconv.Atoi: parsing "hunter": invalid syntax`:                      `strconv.Atoi: parsing "***": invalid syntax`,
		"cannot unmarshal !!str `hunter` into int":                            "cannot unmarshal *** `***` into int",
		`user 'it's me' said "never closed`:                                   `user '***' said "***`,
		`settings {admin {hunter} plain} are bad`:                             `settings {***} are bad`,
		`wrong password: hunter for pin=1234 and 48291736`:                    `wrong password: *** for pin=*** and ***`,
		`tried correct-horse-battery, Hunter2 and pass"word`:                  `tried ***, *** and "***`,
		"first line\n\tsecond line":                                           "first line second line",
	} {
		if got := (Filter{}).Text(text); got != want {
			t.Errorf("%s\nbecame\n%s\nwant\n%s", text, got, want)
		}
		if got := (Filter{Whole: true}).Message(errors.New(text), nil); got != text {
			t.Errorf("whole, %s became %s", text, got)
		}
	}
}

func TestWordsOfASecretAreMasked(t *testing.T) {
	filter := Filter{Secrets: new(Secrets), Seen: func(name string) bool { return name == "orders" }}
	filter.Secrets.Add(&corev1.Secret{Data: map[string][]byte{"a": []byte("summer!\n"), "b": []byte("open sesame"), "c": []byte("orders")}})
	filter.Secrets.Add(&unstructured.Unstructured{Object: map[string]any{"data": map[string]any{"pin": "NDgyOQ=="}}})
	got := filter.Text(`neither summer!, nor open sesame nor 4829 let "orders" into /etc/sesame`)
	if want := `neither ***!, nor *** nor *** let "***" into ***`; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestRandomSecretsDoNotSurviveErrors(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		secret := leaktest.Secret(random)
		for _, err := range leaktest.Errors(secret) {
			if got := (Filter{}).Message(err, nil); leaktest.Find(got, secret) != "" {
				t.Errorf("%v\nbecame\n%s", err, got)
			}
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add(`a "b\" {c} 'd' ://@ [::1]:80 “e`)
	f.Add(strings.Repeat("é\xff", 9999))
	f.Fuzz(func(t *testing.T, text string) {
		if got := (Filter{}).Message(errors.New(text), nil); len(got) > maxMessage+len("…") || !utf8.ValidString(got) {
			t.Errorf("out of bounds: %q", got)
		}
	})
}
