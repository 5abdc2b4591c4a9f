package inventory

import (
	"cmp"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

// The fields that selectors test. A label or an annotation is a field below its mapping.
const (
	kindField        = "kind"
	nameField        = "metadata/name"
	namespaceField   = "metadata/namespace"
	labelsField      = "metadata/labels"
	annotationsField = "metadata/annotations"
)

var (
	literalName = regexp.MustCompile(`^[\w.-]+$`)
	// requirement splits a label selector at the commas that are outside brackets.
	requirement = regexp.MustCompile(`(?:[^,(]|\([^)]*\))+`)
	// positive matches "k=v", "k==v" and "k in (v, w)". Any other requirement is taken to exclude nothing.
	positive = regexp.MustCompile(`^\s*([\w./-]+)(?:\s*==?|\s+in\s*\()([\w.,\s-]*)\)?\s*$`)
)

// group stands for the documents that have one value in a field. The zero group is all documents.
type group struct{ field, value string }

// selection is what an edit may reach: at most count documents, all of them in one group.
type selection struct {
	group group
	count int
}

// census counts documents by the fields that selectors test. A document whose field changes is
// counted under both values.
type census struct {
	known map[string]map[string]int
	// unknown counts the documents that could have any value in a field, or in those below it.
	unknown map[string]int
}

func newCensus() census {
	return census{known: map[string]map[string]int{}, unknown: map[string]int{}}
}

func (c census) add(field, value string, documents int) {
	if c.known[field] == nil {
		c.known[field] = map[string]int{}
	}
	c.known[field][value] += documents
}

func (c census) addIdentity(root *yaml.Node, documents int) {
	metadata := yamldoc.Find(root, "metadata")
	c.add(kindField, yamldoc.Scalar(root, "kind"), documents)
	c.add(nameField, yamldoc.Scalar(metadata, "name"), documents)
	c.addNamespace(yamldoc.Scalar(metadata, "namespace"), documents)
}

func (c census) addNamespace(namespace string, documents int) {
	c.add(namespaceField, cmp.Or(namespace, "default"), documents)
}

func (c census) addLabelsAndAnnotations(root *yaml.Node, documents int) {
	for _, field := range []string{labelsField, annotationsField} {
		for key, value := range yamldoc.Entries(yamldoc.Find(root, strings.Split(field, "/")...)) {
			c.add(field+"/"+key.Value, value.Value, documents)
		}
	}
}

func (c census) addPairs(field string, pairs map[string]string, documents int) {
	for key, value := range pairs {
		c.add(field+"/"+key, value, documents)
	}
}

// addCommon notes what a kustomization sets in every document.
func (c census) addCommon(spec *types.Kustomization, documents int) {
	if spec.Namespace != "" {
		c.addNamespace(spec.Namespace, documents)
	}
	if spec.NamePrefix != "" || spec.NameSuffix != "" {
		c.unknown[nameField] += documents
	}
	for _, labels := range spec.Labels {
		c.addPairs(labelsField, labels.Pairs, documents)
	}
	c.addPairs(labelsField, spec.CommonLabels, documents) //nolint:staticcheck // deprecated, but in use
	c.addPairs(annotationsField, spec.CommonAnnotations, documents)
}

// overwrite notes that the field at keys could now hold anything.
func (c census) overwrite(keys []string, documents int) {
	c.unknown[strings.Join(keys, "/")] += documents
}

func (c census) join(other census) {
	for field, values := range other.known {
		for value, documents := range values {
			c.add(field, value, documents)
		}
	}
	for field, documents := range other.unknown {
		c.unknown[field] += documents
	}
}

// having is how many documents could have one of the values in a field.
func (c census) having(field string, values ...string) int {
	documents := c.unknown[""] + c.unknown[field]
	for i := range field {
		if field[i] == '/' {
			documents += c.unknown[field[:i]]
		}
	}
	for _, value := range values {
		documents += c.known[field][value]
	}
	return documents
}

// matching is having for a pattern, which kustomize anchors. It reports a malformed one itself.
func (c census) matching(field, pattern string) int {
	var values []string
	if expression, err := regexp.Compile("^(?:" + pattern + ")$"); err == nil {
		for value := range c.known[field] {
			if expression.MatchString(value) {
				values = append(values, value)
			}
		}
	}
	return c.having(field, values...)
}

// named is the group of a plain name, and all documents for any other.
func named(name string) group {
	if literalName.MatchString(name) {
		return group{nameField, name}
	}
	return group{}
}

// selected goes by the narrowest condition of a selector. A plain name is taken to mean one document.
func (d *documentSet) selected(selector *types.Selector) selection {
	if selector == nil {
		return selection{count: 1}
	}
	if literalName.MatchString(selector.Name) {
		return selection{named(selector.Name), 1}
	}
	narrowest := selection{count: d.count}
	narrow := func(field, value string, count int) {
		if count < narrowest.count {
			narrowest = selection{group{field, value}, count}
		}
	}
	patterns := []group{{kindField, selector.Kind}, {namespaceField, selector.Namespace}, {nameField, selector.Name}}
	for _, pattern := range patterns {
		if pattern.value != "" {
			narrow(pattern.field, pattern.value, d.census.matching(pattern.field, pattern.value))
		}
	}
	for _, pairs := range []group{{labelsField, selector.LabelSelector}, {annotationsField, selector.AnnotationSelector}} {
		for _, text := range requirement.FindAllString(pairs.value, -1) {
			if parts := positive.FindStringSubmatch(text); parts != nil {
				field := pairs.field + "/" + parts[1]
				values := strings.Join(strings.Fields(parts[2]), "")
				narrow(field, values, d.census.having(field, strings.Split(values, ",")...))
			}
		}
	}
	if narrowest.group.field == nameField {
		// A pattern overlaps the plain names that it matches, so it is no group beside theirs.
		narrowest.group.field += " pattern"
	}
	return narrowest
}
