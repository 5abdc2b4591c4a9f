package standin

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	// sopsLine finds SOPS's own section in a dotenv or INI file.
	sopsLine = regexp.MustCompile(`(?m)^(?:sops_mac|mac\s*)=\s*ENC\[AES256_GCM,`)
	// script starts user data that may carry any other file in it.
	script = regexp.MustCompile(`^(?i:#!|#cloud-boothook|content-type:|mime-version:)`)
	// listedPassword is a line of cloud-init's chpasswd.list whose password is a variable.
	listedPassword = regexp.MustCompile(`(?m)^[\w.-]+:\$\{[A-Za-z_][^{}\n]*\}$`)
	// jinja has cloud-init render the rest on the machine.
	jinja = regexp.MustCompile(`^(?i:##\s*template:\s*jinja)`)
	// jinjaName leaves out the Go templates that some installers render on the machine.
	jinjaName = regexp.MustCompile(`\{\{\s*[A-Za-z_][\w.]*\s*(?:\|[^{}]*)?\}\}`)
	// helmAction cannot be Jinja, in which nothing starts with a dot.
	helmAction = regexp.MustCompile(`\{\{-?\s*\.(?:Values|Release|Chart)\.`)
	// suspects spare the parser most documents.
	suspects = []string{"ENC[", "EJ[", "!vault", "${", "{{", "ref+", "op://", "vault:"}
)

// programKeys hold commands and files for the machine, in cloud-config and Ignition. What looks
// like a placeholder there is for a shell or another program on the machine.
var programKeys = []string{"runcmd", "bootcmd", "write_files", "commands", "early-commands", "late-commands", "content", "contents", "final_message"}

// Document judges user data, network data and the like.
func Document(data []byte) string {
	text := strings.TrimSpace(string(data))
	if what := Sealed(data); what != "" {
		return what
	}
	if what := forArgo(text); what != "" || script.MatchString(text) {
		return what
	}
	if what := Value(text); what != "" && !strings.Contains(text, "\n") {
		return what
	}
	if !slices.ContainsFunc(suspects, func(s string) bool { return strings.Contains(text, s) }) {
		return ""
	}
	if strings.Contains(text, SOPS) && sopsLine.MatchString(text) {
		return encrypted("SOPS")
	}
	w := walker{rendersItself: jinja.MatchString(text)}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); w.found == ""; {
		var root yaml.Node
		if err := decoder.Decode(&root); err != nil {
			// User data need not be YAML, but a cloud-config that is none has not been rendered.
			if !errors.Is(err, io.EOF) && strings.HasPrefix(text, "#cloud-config") && strings.Contains(text, "{{") {
				return isTemplate
			}
			break
		}
		w.visit(&root, false)
	}
	return w.found
}

const isTemplate = `is a template with a placeholder; render it, or start it with "## template: jinja" for cloud-init`

type walker struct {
	rendersItself bool
	found         string
}

func (w *walker) visit(node *yaml.Node, inProgram bool) {
	switch {
	case w.found != "":
	case node.Tag == "!vault":
		w.found = encrypted("Ansible Vault")
	case strings.HasPrefix(node.Value, SOPS):
		w.found = encrypted("SOPS")
	case inProgram:
	case helmAction.MatchString(node.Value), unquoted(node) && !w.rendersItself:
		w.found = isTemplate
	case listedPassword.MatchString(node.Value):
		w.found = "has a value that " + isPlaceholder
	case w.rendersItself && strings.Contains(node.Value, "{{"), strings.Contains(node.Value, "\n"):
	case jinjaName.MatchString(node.Value):
		w.found = isTemplate
	case node.Kind == yaml.ScalarNode && Value(node.Value) != "":
		w.found = "has a value that " + Value(node.Value)
	}
	for i, child := range node.Content {
		isValue := node.Kind == yaml.MappingNode && i%2 == 1
		w.visit(child, inProgram || isValue && slices.Contains(programKeys, node.Content[i-1].Value))
	}
}

// unquoted reports whether a node is "{{ name }}" without quotes, which YAML reads as a mapping
// whose key is a mapping.
func unquoted(node *yaml.Node) bool {
	return node.Kind == yaml.MappingNode && len(node.Content) == 2 && node.Content[0].Kind == yaml.MappingNode
}
