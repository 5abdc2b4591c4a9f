package agent

import (
	"os"

	"github.com/metalsync/metalsync/internal/forge"
)

func (a *Agent) forgeOptions() (forge.Options, error) {
	settings := a.config.Forge
	tls, err := settings.TLS.Config()
	return forge.Options{
		Kind: settings.Kind, URL: settings.URL, Repo: settings.Repo, Token: tokenIn(settings.TokenFile), App: a.app, TLS: tls, Observe: a.observer("forge"),
	}, err
}

func (a wiring) wireApp() error {
	app := a.config.Forge.App
	if !app.Enabled() {
		return nil
	}
	options, err := a.forgeOptions()
	if err == nil {
		a.app, err = forge.NewApp(options, int64(app.ID), int64(app.InstallationID), func() (string, error) {
			key, err := os.ReadFile(app.KeyFile)
			return string(key), err
		})
	}
	return err
}

// gitLogin is the app's where Git has none of its own, since no file can hold a token that lasts an hour.
func (a *Agent) gitLogin() (username string, token func() (string, error)) {
	git := a.config.Git
	if git.TokenFile == "" && a.app != nil && a.app.Serves(git.URL) {
		return "x-access-token", a.app.Token
	}
	return git.Username, tokenIn(git.TokenFile)
}

// openForge returns nil if there is none.
func (a *Agent) openForge() (*forge.Client, error) {
	if !a.config.Forge.Enabled() {
		return nil, nil
	}
	options, err := a.forgeOptions()
	if err != nil {
		return nil, err
	}
	return forge.New(options)
}
