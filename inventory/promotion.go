package inventory

import (
	"bytes"
	"fmt"
	"regexp"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

// Promotion lets one rollout go on from its canaries, at a site with rollout.promote: manual.
type Promotion struct {
	// Change is for the reviewer. Rollout is what counts: a digest of the site and the change.
	Change  string `json:"change,omitempty"`
	Rollout string `json:"rollout"`
	// AsOf tells this rollout from a later one of the same change: it frees only the hosts that
	// were waiting by then.
	AsOf time.Time `json:"asOf"`
}

// Name is that of the promotion's document. It differs between rollouts, and is fit for a file or a branch.
func (p Promotion) Name() string {
	return fmt.Sprintf("promote-%.8s-%s", p.Rollout, p.AsOf.UTC().Format("20060102-150405"))
}

var rolloutDigest = regexp.MustCompile(`^[0-9a-f]{16}$`)

func (p Promotion) whole() bool { return rolloutDigest.MatchString(p.Rollout) && !p.AsOf.IsZero() }

func (r *reader) promotion(root, spec *yaml.Node) {
	var p Promotion
	r.decode(spec, &p, "spec")
	if len(r.current.errors) == 0 && !p.whole() {
		r.report(Error, max(root.Line, yamldoc.Line(root, "spec")), `spec: needs a rollout and an asOf, as "metalsync promote" prints them`)
	}
	if len(r.current.errors) == 0 {
		r.declared.promotions = append(r.declared.promotions, p)
	}
}

const promotionPreamble = `---
# Merging this lets the rollout go on from its canaries. It promotes no later rollout,
# and can be deleted once this one has ended.
`

// PromotionDocument writes one Promotion document. It starts with "---", so it can be appended to a file.
func PromotionDocument(p Promotion) ([]byte, error) {
	if !p.whole() {
		return nil, fmt.Errorf("write the promotion of %s: it needs a rollout and a time", quote(p.Change))
	}
	out := bytes.NewBufferString(promotionPreamble)
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	err := encoder.Encode(struct {
		APIVersion     string `yaml:"apiVersion"`
		Kind           string
		Metadata, Spec *yaml.Node
	}{APIVersion, kindPromotion, quotedFields("name", p.Name()),
		quotedFields("change", p.Change, "rollout", p.Rollout, "asOf", p.AsOf.UTC().Format(time.RFC3339))})
	if err == nil {
		err = encoder.Close()
	}
	if err != nil {
		return nil, fmt.Errorf("write the promotion of %s: %w", quote(p.Change), err)
	}
	return out.Bytes(), nil
}
