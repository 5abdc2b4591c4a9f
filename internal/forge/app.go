package forge

import (
	"context"
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/google/go-github/v93/github"
	"golang.org/x/crypto/ssh"
)

const (
	// GitHub takes a JWT that ends within ten minutes, and advises dating it a minute back.
	jwtLife  = 9 * time.Minute
	jwtDrift = time.Minute
	// tokenLife leaves ten minutes of a token's hour unused. It is timed here, so the clocks need not agree.
	tokenLife = 50 * time.Minute
)

// App logs in as an installation of a GitHub App. It is safe for concurrent use.
type App struct {
	id, installation int64
	key              func() (string, error)
	api              gitHubAPI
	now              func() time.Time

	mu      sync.Mutex
	token   string
	renewAt time.Time
}

// NewApp makes no request. key gives the app's private key, and is called for each new token.
func NewApp(o Options, id, installation int64, key func() (string, error)) (*App, error) {
	a := &App{id: id, installation: installation, key: key}
	o.Token, o.App = a.jwt, nil
	client, err := New(o)
	if err != nil {
		return nil, err
	}
	var isGitHub bool
	if a.api, isGitHub = client.api.(gitHubAPI); !isGitHub {
		return nil, errors.New("forge.app is for GitHub only")
	}
	a.now = client.gate.now
	return a, nil
}

// Token returns one that is good for this repository alone, through the API and through Git.
func (a *App) Token() (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.now()
	if a.token != "" && now.Before(a.renewAt) {
		return a.token, nil
	}
	made, _, err := a.api.client.Apps.CreateInstallationToken(context.Background(), a.installation,
		&github.InstallationTokenOptions{Repositories: []string{a.api.name}})
	if err == nil && made.GetToken() == "" {
		err = errors.New("the reply holds no token")
	}
	if err != nil {
		return "", failed(fmt.Sprintf("log in as installation %d of app %d", a.installation, a.id), err)
	}
	a.token, a.renewAt = made.GetToken(), now.Add(tokenLife)
	return a.token, nil
}

// Serves reports whether a Git URL is this repository's own, which alone may be given the token.
func (a *App) Serves(gitURL string) bool {
	return strings.EqualFold(strings.TrimSuffix(strings.TrimRight(gitURL, "/"), ".git"), a.api.web+"/"+a.api.path())
}

// watching wraps an observer of requests, to drop a token that has been revoked.
func (a *App) watching(observe func(method string, status int)) func(string, int) {
	return func(method string, status int) {
		if status == http.StatusUnauthorized {
			a.mu.Lock()
			a.token = ""
			a.mu.Unlock()
		}
		if observe != nil {
			observe(method, status)
		}
	}
}

func (a *App) jwt() (string, error) {
	text, err := a.key()
	if err != nil {
		return "", err
	}
	parsed, _ := ssh.ParseRawPrivateKey([]byte(asTyped(text)))
	key, isRSA := parsed.(*rsa.PrivateKey)
	if !isRSA {
		return "", errors.New("forge.app.keyFile does not hold a private RSA key in PEM form, as GitHub gives it out")
	}
	encode, now := base64.RawURLEncoding.EncodeToString, a.now()
	claims := fmt.Appendf(nil, `{"iat":%d,"exp":%d,"iss":"%d"}`, now.Add(-jwtDrift).Unix(), now.Add(jwtLife).Unix(), a.id)
	signed := encode([]byte(`{"alg":"RS256","typ":"JWT"}`)) + "." + encode(claims)
	digest := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest[:])
	return signed + "." + encode(signature), err
}
