package main

import (
	"strings"
	"testing"
)

func TestEveryCommandHasHelpWithExamplesThatParse(t *testing.T) {
	overview := run(t, "--help").exits(0)
	for _, name := range strings.Fields("demo validate plan apply run grant promote render explain import convert init check get history") {
		overview.prints("\n  " + name + " ")
	}
	for _, cmd := range commands() {
		run(t, cmd.Name(), "--help").exits(0).prints(cmd.Long, "Examples:\n  metalsync "+cmd.Name())
		for example := range strings.Lines(strings.ReplaceAll(cmd.Example, "\\\n", "")) {
			if end := strings.IndexAny(example, "#>|"); end >= 0 {
				example = example[:end]
			}
			named, args, err := newRoot().Find(strings.Fields(example)[1:])
			must(t, err)
			must(t, named.ParseFlags(args))
			must(t, named.ValidateArgs(named.Flags().Args()))
		}
	}
}

func TestVersionIsTheOneThatWasLinked(t *testing.T) {
	version = "v1.2.3"
	t.Cleanup(func() { version = "" })
	run(t, "--version").exits(0).prints("metalsync version v1.2.3\n")
}

func TestCompletion(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish"} {
		run(t, "completion", shell).exits(0).prints("__complete")
	}
	run(t, "__complete", "ap").exits(0).prints("apply\t")
	run(t, "__complete", "plan", "-o", "").exits(0).prints("text\njson\nmarkdown\n")
	run(t, "__complete", "apply", "-c", "").exits(0).prints("yaml\nyml\njson\n")
}

func TestMistakesOnTheCommandLineExitWithOneAndSayWhy(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "bad.yaml", "site: lab\ngit: {url: fleet.git}\nironic: {ulr: x}\n")
	for line, message := range map[string]string{
		"aply":                       "apply",
		"plan":                       "-c FILE",
		"plan --colour":              "see metalsync plan --help",
		"plan -o yaml":               "one of text, json, markdown",
		"plan -c absent.yaml":        "absent.yaml",
		"plan -c bad.yaml":           `bad.yaml:3: ironic: unknown field "ulr"`,
		"check -c bad.yaml":          "bad.yaml:3",
		"apply -c x --timeout 0s":    "more than zero",
		"apply -c x --timeout 5":     "missing unit",
		"grant -c x":                 "--all",
		"grant -c x --all r1":        "--all",
		"explain -c x":               "1 arg",
		"import -c x":                "--out DIR",
		"convert absent.csv":         "absent.csv",
		"convert .":                  "is a directory",
		"validate absent-directory/": "absent-directory",
	} {
		run(t, strings.Fields(line)...).fails(message)
	}
}
