package forgetest

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// The app that InstallApp installs.
const (
	AppID          = 11
	InstallationID = 22
	AppUser        = "metalsync[bot]"
)

const installations = "/api/v3/app/installations/"

// gitHubApp gives out tokens that last an hour. Only the newest is taken, which is stricter than GitHub.
type gitHubApp struct {
	key     *rsa.PublicKey
	issued  int
	expires time.Time
}

// InstallApp makes GitHub take only an app's tokens, and returns the app's private key as GitHub gives it out.
func (f *Forge) InstallApp() (keyPEM string) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		f.t.Fatal(err)
	}
	defer f.lock()()
	f.app, f.settings.User = &gitHubApp{key: &key.PublicKey}, AppUser
	f.route("POST", installations+"{installation}/access_tokens", f.issueToken)
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
}

func (f *server) issueToken(c call) (int, any) {
	now := f.settings.Now()
	switch {
	case !f.app.accepts(strings.TrimPrefix(c.Header.Get("Authorization"), "Bearer "), now):
		return http.StatusUnauthorized, message("A JSON web token could not be decoded")
	case c.PathValue("installation") != fmt.Sprint(InstallationID):
		return http.StatusNotFound, notFound
	case c.has("repositories") && fmt.Sprint(c.fields["repositories"]) != "[fleet]":
		return http.StatusUnprocessableEntity, message("A repository is not accessible to the installation")
	}
	f.app.issued++
	f.app.expires, f.settings.Token = now.Add(time.Hour), fmt.Sprint("fake-app-token-", f.app.issued)
	return http.StatusCreated, object{"token": f.settings.Token, "expires_at": f.app.expires.UTC().Format(time.RFC3339)}
}

func (a *gitHubApp) accepts(jwt string, now time.Time) bool {
	parts := strings.Split(jwt, ".")
	if len(parts) != 3 {
		return false
	}
	decode := func(part string) []byte {
		raw, _ := base64.RawURLEncoding.DecodeString(part)
		return raw
	}
	var fields struct {
		Alg, Iss string
		Iat, Exp int64
	}
	digest := sha256.Sum256([]byte(parts[0] + "." + parts[1]))
	return json.Unmarshal(decode(parts[0]), &fields) == nil && json.Unmarshal(decode(parts[1]), &fields) == nil &&
		fields.Alg == "RS256" && fields.Iss == fmt.Sprint(AppID) &&
		fields.Iat <= now.Unix() && now.Unix() < fields.Exp && fields.Exp <= now.Add(10*time.Minute).Unix() &&
		rsa.VerifyPKCS1v15(a.key, crypto.SHA256, digest[:], decode(parts[2])) == nil
}
