//go:build e2e

package charts

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

func TestAlertRules(t *testing.T) {
	rules, err := yaml.Marshal(yamldoc.Find(render(t, "monitoring: {rules: {enabled: true}}")["PrometheusRule/metalsync-lab"], "spec"))
	must(t, err)
	dir := t.TempDir()
	_, err = run(t, "promtool", "check", "rules", writeFile(t, filepath.Join(dir, "rules.yaml"), string(rules)))
	must(t, err)
	_, err = run(t, "promtool", "test", "rules", writeFile(t, filepath.Join(dir, "test.yaml"), readFile(t, "testdata/alerts.yaml")))
	must(t, err)
}

func TestDashboardQueriesParse(t *testing.T) {
	dir := t.TempDir()
	rendered := yamldoc.Scalar(render(t, "monitoring: {dashboard: {enabled: true}}")["ConfigMap/metalsync.dashboard"], "data", "metalsync.json")
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	readJSON(t, writeFile(t, filepath.Join(dir, "dashboard.json"), rendered), &dashboard)
	variables := strings.NewReplacer("$site", "lab", "$__rate_interval", "5m")
	var rules []map[string]string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			rules = append(rules, map[string]string{"record": "query" + strconv.Itoa(len(rules)), "expr": variables.Replace(target.Expr)})
		}
	}
	if len(rules) == 0 {
		t.Fatal("found no queries")
	}
	file, err := yaml.Marshal(map[string]any{"groups": []any{map[string]any{"name": "dashboard", "rules": rules}}})
	must(t, err)
	_, err = run(t, "promtool", "check", "rules", writeFile(t, filepath.Join(dir, "rules.yaml"), string(file)))
	must(t, err)
}

func TestTheOperatorsLabelsDisplaceNoneThatAQueryUses(t *testing.T) {
	monitor := render(t, "monitoring: {serviceMonitor: {enabled: true}}")["ServiceMonitor/metalsync-lab"]
	var endpoint struct {
		Relabelings []struct{ Action, Regex string }
	}
	must(t, yamldoc.Find(monitor, "spec", "endpoints", "0").Decode(&endpoint))
	// The Prometheus Operator gives every target these. A scraped label of the same name becomes "exported_NAME".
	targetLabels := []string{"container", "endpoint", "job", "namespace", "node", "pod", "service"}
	for _, rule := range endpoint.Relabelings {
		if rule.Action == "labeldrop" {
			targetLabels = slices.DeleteFunc(targetLabels, regexp.MustCompile("^(?:"+rule.Regex+")$").MatchString)
		}
	}
	queries := readFile(t, "metalsync/files/dashboard.json") + readFile(t, "metalsync/files/alerts.yaml")
	groupings := regexp.MustCompile(`by \((.*?)\)`).FindAllStringSubmatch(queries, -1)
	if len(groupings) == 0 {
		t.Fatal("found no query that groups by a label")
	}
	for _, grouping := range groupings {
		for label := range strings.SplitSeq(grouping[1], ", ") {
			if slices.Contains(targetLabels, label) {
				t.Errorf("in %q, %s would be the operator's label and not the agent's", grouping[0], label)
			}
		}
	}
}
