// Package standin recognises text that stands in for a value: ciphertext, a pointer to a file that
// is kept elsewhere, or a placeholder that another tool fills in. It is pure. Its answers complete
// a sentence, such as "the password ...", are empty for honest text, and never quote the text.
package standin

import (
	"bytes"
	"regexp"
	"strings"
)

// SOPS starts every value that SOPS has encrypted.
const SOPS = "ENC[AES256_GCM,"

// sealedStarts are how each tool begins what it has encrypted.
var sealedStarts = []struct{ start, tool string }{
	{SOPS, "SOPS"},
	{"age-encryption.org/v1\n", "age"},
	{"-----BEGIN AGE ENCRYPTED FILE-----", "age"},
	{"$ANSIBLE_VAULT;", "Ansible Vault"},
	{"\x00GITCRYPT", "git-crypt"},
	{"-----BEGIN PGP MESSAGE-----", "OpenPGP"},
	{"ENC[PKCS7,", "eyaml"},
	{"ENC[GPG,", "eyaml"},
	{"EJ[1:", "ejson"},
	{"# STRONGBOX ENCRYPTED RESOURCE", "Strongbox"},
	{"U2FsdGVkX1", "OpenSSL or transcrypt"}, // "Salted__" in base64
	{"vault:v1:", "Vault"},
}

// Sealed looks at the start of a file or a value for ciphertext or a pointer.
func Sealed(data []byte) string {
	data = bytes.TrimSpace(data)
	starts := func(start string) bool { return len(data) >= len(start) && string(data[:len(start)]) == start }
	for _, s := range sealedStarts {
		if starts(s.start) {
			return encrypted(s.tool)
		}
	}
	switch {
	case starts("version https://git-lfs.github.com/spec/"):
		return "is a Git LFS pointer"
	case starts("/annex/objects/"):
		return "is a git-annex pointer"
	}
	return ""
}

func encrypted(tool string) string { return "is still encrypted (" + tool + ")" }

const (
	variable = `\$\{#?[A-Za-z_][^{}\n]*\}|\$\([A-Z_][A-Z0-9_]*\)`
	action   = `\$?\{\{.*\}\}|\{%.*%\}|<%=.*%>`
)

var (
	// A bare $NAME counts only if it names a login, since generated passwords look like that.
	wholePlaceholder = regexp.MustCompile(`^(?:(?:` + variable + `)+|` + action + `|\$[A-Z0-9_]+_(?:PASS|PASSWORD|USER|USERNAME)|` +
		`<[A-Za-z _-]*(?i:pass|user|secret|base64)[A-Za-z0-9 _|-]*>)$`)
	anyPlaceholder = regexp.MustCompile(variable + `|` + action)
	// wholeReference has those of vals, 1Password and Bank-Vaults.
	wholeReference = regexp.MustCompile(`^(?:(?:secret)?ref\+[a-z0-9]+://.+|op://[^/]+/.+/.+|(?:>>)?vault:\S+/\S+#\S+)$`)
	// argoPlaceholder has forms that only Argo CD's plug-ins give a meaning, wherever they stand.
	argoPlaceholder = regexp.MustCompile(`<path:[^#<>\n]+#[^<>\n]+>|\$\{?ARGOCD_(?:ENV|APP)_\w`)
)

const isPlaceholder = "is a placeholder that nothing has filled in"

// Value judges one value, such as a password, which may have any character in it.
func Value(text string) string {
	if what := Sealed([]byte(text)); what != "" {
		return what
	}
	switch text = strings.TrimSpace(text); {
	case !strings.ContainsAny(text, "${<#/"): // nearly every value ends here
		return ""
	case wholePlaceholder.MatchString(text):
		return isPlaceholder
	case wholeReference.MatchString(text):
		return "is a reference to a secret store"
	}
	return forArgo(text)
}

func forArgo(text string) string {
	if (strings.Contains(text, "<path:") || strings.Contains(text, "ARGOCD_")) && argoPlaceholder.MatchString(text) {
		return "has a placeholder for a plug-in of Argo CD"
	}
	return ""
}

// Name judges a value in which braces have no honest use, such as a URL or a serial number.
func Name(text string) string {
	if strings.ContainsAny(text, "{<$") && anyPlaceholder.MatchString(text) {
		return "has a placeholder that nothing has filled in"
	}
	return Value(text)
}
