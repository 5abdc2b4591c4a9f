package agent

import "github.com/metalsync/metalsync/internal/forge"

// wirePages lets reports and alerts link to the forge.
func (a wiring) wirePages() error {
	settings := a.config.Forge
	if !settings.Enabled() {
		return nil
	}
	pages, err := forge.PagesOf(forge.Options{Kind: settings.Kind, URL: settings.URL, Repo: settings.Repo})
	a.wired.LineURL = func(file string, line int) string { return pages.Line(a.config.Git.Branch, file, line) }
	a.wired.Commands, a.pullsURL = settings.Commands, pages.Pulls()
	return err
}
