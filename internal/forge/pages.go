package forge

import "strconv"

// Pages names the web pages of a repository. It needs no token.
type Pages struct{ repo repository }

// PagesOf reads only Kind, URL and Repo.
func PagesOf(o Options) (Pages, error) {
	repo, err := locate(o)
	return Pages{repo}, err
}

// Line is a line of a file on a branch.
func (p Pages) Line(branch, path string, line int) string {
	return p.repo.fileURL(branch, path) + "#L" + strconv.Itoa(line)
}

// Pulls is the list of open pull requests.
func (p Pages) Pulls() string {
	if p.repo.kind == kindGitLab {
		return p.repo.web + "/" + p.repo.path() + "/-/merge_requests"
	}
	return p.repo.web + "/" + p.repo.path() + "/pulls"
}
