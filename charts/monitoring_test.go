//go:build e2e

package charts

import (
	"path/filepath"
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
