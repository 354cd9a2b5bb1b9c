// Package leaktest makes secrets, and the errors in which common code repeats them.
package leaktest

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/mail"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"text/template"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/yaml"
)

// Secret gives one of the usual sorts, at random.
func Secret(random *rand.Rand) string {
	const lower, digits = "abcdefghijklmnopqrstuvwxyz", "0123456789"
	letters := lower + strings.ToUpper(lower)
	of := func(alphabet string, n int) string {
		text := make([]byte, n)
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(text)
	}
	n, hexDigits := 16+random.IntN(16), digits+"abcdef"
	all := []string{
		of(letters+digits, n), of(letters, n), of(lower+digits, n), of(hexDigits, n), of(digits, 8+n/4),
		of(letters+digits+"+/", n) + "==", of(letters+digits+"!#$%&*-_.,", n), "ghp_" + of(letters+digits, n),
		of(hexDigits, 8) + "-" + of(hexDigits, 4) + "-" + of(hexDigits, 4) + "-" + of(hexDigits, 12),
		"eyJ" + of(letters+digits, n) + "." + of(letters+digits+"-_", n) + "." + of(letters+digits, n),
	}
	return all[random.IntN(len(all))]
}

type unreachable struct{}

func (unreachable) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("connection refused")
}

func second[T any](_ T, err error) error { return err }

// Errors pushes secret through the error paths of the standard library and of common parsers. It
// makes no connection.
func Errors(secret string) []error {
	var settings struct {
		Port int       `json:"port" xml:"port"`
		When time.Time `json:"when"`
	}
	_, _, addressErr := net.SplitHostPort("admin:" + secret + "@db:5432")
	offline := &http.Client{Transport: unreachable{}}
	get := func(address string) error {
		resp, err := offline.Get(address)
		if err == nil {
			err = resp.Body.Close()
		}
		return err
	}
	return []error{
		second(url.Parse("postgres://admin:" + secret + "@db:port/app")),
		second(url.Parse("postgres://admin:" + secret + "/x y@db/app")),
		get("https://api.example.com/v1?access_token=" + secret),
		get("https://hooks.example.com/services/" + secret),
		get("https://" + secret + "@git.example.com/repo"),
		second(strconv.Atoi(secret + "x")),
		second(strconv.ParseBool(secret)),
		second(time.ParseDuration(secret)),
		second(time.Parse(time.RFC3339, secret)),
		second(netip.ParseAddr(secret)),
		second(mail.ParseAddress("a@b " + secret)),
		second(regexp.Compile("(" + secret)),
		second(template.New("config").Parse("{{" + secret + " .}}{{")),
		second(os.Stat("/nonexistent/" + secret)),
		second(base64.StdEncoding.DecodeString(secret + "!")),
		second(hex.DecodeString(secret + "z")),
		second(tls.X509KeyPair([]byte("-----BEGIN "+secret+"-----\n-----END "+secret+"-----\n"), nil)),
		second(labels.Parse("token=" + secret + " " + secret)),
		second(resource.ParseQuantity(secret + "?")),
		second(version.ParseSemantic(secret)),
		addressErr,
		json.Unmarshal([]byte(`{"when":"`+secret+`"}`), &settings),
		xml.Unmarshal([]byte("<a><port>"+secret+"x</port></a>"), &settings),
		yaml.Unmarshal([]byte("port: *"+secret), &settings),
		yaml.UnmarshalStrict([]byte(secret+": 1\n"+secret+": 2"), &settings),
		yaml.Unmarshal([]byte("port: !!int "+secret+"x"), &settings),
		fmt.Errorf("login with %s failed", secret),
		fmt.Errorf("bad DSN admin:%s@tcp(db:3306)/app", secret),
		fmt.Errorf("cannot connect with host=db password=%s sslmode=require", secret),
		fmt.Errorf("bad settings %+v", struct{ User, Password string }{"admin", secret}),
		fmt.Errorf("bad header %v", http.Header{"Authorization": {"Bearer " + secret}}),
		fmt.Errorf("unexpected answer: %q", `{"token":"`+secret+`"}`),
	}
}

// Find gives a piece of secret that text holds, or "".
func Find(text, secret string) string {
	const piece = 8
	for i := 0; i+piece <= len(secret); i++ {
		if strings.Contains(text, secret[i:i+piece]) {
			return secret[i : i+piece]
		}
	}
	return ""
}
