package inventory

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/drivetemplate"
)

// Rendering describes a part of a host's config drive that a Template makes. The text is not kept,
// since a fleet's would be large: Host.Render makes it again.
type Rendering struct {
	// Field is "userData", "networkData" or "metaData".
	Field    string
	Template *Template
	// Digest is that of the text with its secrets masked. Outline is shared by the renderings that
	// differ only in their values.
	Digest, Outline string
	// Secrets are looked up in the host's namespace.
	Secrets []SecretKey
}

// SecretKey names one value of a secret.
type SecretKey struct{ Name, Key string }

// Rendering returns nil unless a template makes that field. None does for a host that is ending or runs a live ISO.
func (h *Host) Rendering(field string) *Rendering {
	for i := range h.Renderings {
		if h.Renderings[i].Field == field {
			return &h.Renderings[i]
		}
	}
	return nil
}

// Render returns the text of one of the host's Renderings. If secret is nil, each secret is a mask
// that holds its name. No error quotes a secret.
func (h *Host) Render(r *Rendering, secret func(SecretKey) string) (string, error) {
	out, problem := h.runTemplate(r.Template, r.Field, secret)
	if problem != nil {
		return "", fmt.Errorf("the Template at %s:%d: %s", r.Template.File, r.Template.lineOf(problem), problem.Message)
	}
	return out.Text, nil
}

func (h *Host) runTemplate(t *Template, field string, secret func(SecretKey) string) (drivetemplate.Output, *drivetemplate.Error) {
	o := drivetemplate.Options{Mapping: field != "userData"}
	if secret != nil {
		o.Secret = func(key drivetemplate.SecretKey) string { return secret(SecretKey(key)) }
	}
	name := strings.TrimPrefix(h.Name, h.Namespace+"~")
	return t.render(drivetemplate.Data{Name: name, Labels: h.Labels, Vars: h.Spec.Vars, Network: cmp.Or(h.Spec.Network, &Network{})}, o)
}

// chooseDriveSources lets a host's secret replace its profile's template, and the other way round.
func chooseDriveSources(c *checker) {
	for field, ref := range c.Spec.configDrive() {
		if ref.Template == "" {
			continue
		}
		byTemplate := givenBy(c, field+".template")
		isLater := func(key string) int {
			return cmp.Compare(slices.Index(c.layers, givenBy(c, field+"."+key)), slices.Index(c.layers, byTemplate))
		}
		switch {
		case ref.Name != "" && isLater("name") > 0:
			ref.Template = ""
		case ref.Name != "" && isLater("name") == 0:
			c.fail(field, "give the name of a secret or a template, not both")
		case ref.Namespace != "" && isLater("namespace") >= 0:
			c.fail(field+".namespace", "cannot go with a template, whose secrets are those of the host's namespace")
		default:
			ref.Name, ref.Namespace = "", ""
			if byTemplate.isMetal3Host() {
				c.warn(field+".template", "metalsync acts on this field, but Kubernetes refuses it in a BareMetalHost")
			}
		}
	}
}

// renderTemplates comes last, because a template sees the spec as the checks leave it.
func renderTemplates(c *checker) {
	if s := &c.Spec; s.State.Ends() || s.Image != nil && s.Image.Format == LiveISO {
		return
	}
	whole := len(c.Errors) == 0
	for field, ref := range c.Spec.configDrive() {
		if ref.Template == "" {
			continue
		}
		// A variable that seems to be missing may be in what could not be read.
		if t := templateFor(c, field, ref.Template); t != nil && whole && c.res.givenUp() == nil {
			renderTemplate(c, field, t)
		}
	}
}

func renderTemplate(c *checker, field string, t *declaredTemplate) {
	out, problem := c.runTemplate(&t.Template, field, nil)
	switch {
	case problem == nil:
		r := Rendering{Field: field, Template: &t.Template, Digest: drivetemplate.Digest(out.Text), Outline: out.Outline}
		for _, used := range out.Secrets {
			r.Secrets = append(r.Secrets, SecretKey(used))
			c.secret(field+".template", c.Namespace, used.Name)
		}
		c.Renderings = append(c.Renderings, r)
	case problem.OfText:
		// It is listed once, however many hosts it blocks.
		c.Errors = append(c.Errors, c.res.report(t.document.problem(Error, t.lineOf(problem), "spec.text: as "+field+", "+problem.Message)))
	default:
		message := fmt.Sprintf("spec.%s: Template %s at %s:%d: %s", field, quote(t.Name), t.File, t.lineOf(problem), problem.Message)
		line := c.Line
		if vars, given := c.own().find("vars"); given {
			line = vars.line
		}
		c.Errors = append(c.Errors, c.res.report(c.own().problem(Error, line, message)))
	}
}

// refuseLoginsInTemplates tells before a merge what the secret store would refuse after it. It also
// knows a rescue login, which may be a password alone.
func (res *resolver) refuseLoginsInTemplates() {
	if len(res.templates.byName) == 0 {
		return
	}
	logins := map[secretName]bool{}
	for i := range res.Stable {
		host := res.Stable[i]
		logins[secretName{host.Namespace, host.Spec.BMC.CredentialsName}] = true
		logins[secretName{host.Namespace, host.Spec.Rescue.CredentialsName}] = true
	}
	for i := range res.Stable {
		host := res.Stable[i]
		for _, r := range host.Renderings {
			for _, used := range r.Secrets {
				if slices.Contains(loginKeys, used.Key) && logins[secretName{host.Namespace, used.Name}] {
					t := res.templates.byName[r.Template.Name]
					message := "spec.text: the secret " + quote(used.Name) + " is a BMC's login or a rescue login, which no template may read"
					c := res.amend(i)
					c.Errors = append(c.Errors, res.report(t.document.problem(Error, t.firstLine, message)))
				}
			}
		}
	}
}
