package standin

import (
	"strings"
	"testing"
)

const sopsValue = "ENC[AES256_GCM,data:eA==,iv:eQ==,tag:eg==,type:str]"

func wantAnswers(t *testing.T, judge func(string) string, answers map[string]string) {
	t.Helper()
	for text, want := range answers {
		if got := judge(text); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestValues(t *testing.T) {
	wantAnswers(t, Value, map[string]string{
		sopsValue: "(SOPS)", "$ANSIBLE_VAULT;1.1;AES256\n6162": "Ansible Vault", "\x00GITCRYPT\x00\xff": "git-crypt",
		"ENC[PKCS7,MIIB]": "eyaml", "-----BEGIN PGP MESSAGE-----\n": "OpenPGP", "vault:v1:eA==": "(Vault)", "U2FsdGVkX18=": "transcrypt",
		"version https://git-lfs.github.com/spec/v1\noid sha256:0\n": "LFS",

		"${PW}": "placeholder", " ${pw:=x}\n": "placeholder", "${A}${B}": "placeholder", "$(PW)": "placeholder", "{{ pw }}": "placeholder",
		"${{ secrets.PW }}": "placeholder", "<%= @pw %>": "placeholder", "<bmc-password>": "placeholder", "$ARGOCD_ENV_PW": "Argo CD",
		"x<path:kv/data/bmc#pw>": "Argo CD", "ref+vault://kv/bmc#/pw": "secret store", "op://lab/bmc/pw": "secret store",
		"vault:kv/data/bmc#pw": "secret store",

		"$BMC_PASSWORD": "placeholder", "$PASSW0RD": "", "$ECRET": "", "pa${s}s": "", "${": "", "{x}": "", "<3<3>": "", "a{{b}}c": "", "$(a)": "", "ENC[": "", "vault:1": "", "": "",
	})
}

func TestNames(t *testing.T) {
	wantAnswers(t, Name, map[string]string{
		"http://${SERVER}/a.img": "placeholder", "http://i/{{ .v }}/a.img": "placeholder", sopsValue: "SOPS",
		"http://$(SERVER)/a.img": "placeholder", "http://i/$a/b": "", "{01234567-89ab-cdef-0123-456789abcdef}": "",
	})
}

func TestDocuments(t *testing.T) {
	const config, withJinja = "#cloud-config\n", "## template: jinja\n#cloud-config\n"
	sopsYAML := "a: " + sopsValue + "\nsops:\n  mac: " + sopsValue + "\n"
	wantAnswers(t, func(text string) string { return Document([]byte(text)) }, map[string]string{
		sopsYAML: "SOPS", config + sopsYAML: "SOPS",
		"{\n\t\"data\": \"" + sopsValue + "\",\n\t\"sops\": {\"mac\": \"" + sopsValue + "\"}\n}": "SOPS",
		"A=" + sopsValue + "\nsops_mac=" + sopsValue:                                             "SOPS",
		"[a]\nb = " + sopsValue + "\n[sops]\nmac     = " + sopsValue:                             "SOPS",
		config + "runcmd:\n- " + sopsValue:                                                       "SOPS",
		config + "password: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  6162":                       "Ansible Vault",
		"-----BEGIN AGE ENCRYPTED FILE-----\n":                                                   "age",
		"${USER_DATA}":                                                                           "placeholder",
		config + "password: ${PW}":                                                               "placeholder",
		config + "hostname: {{ name }}":                                                          "placeholder",
		config + "fqdn: 'a.{{ .Values.zone }}'":                                                  "placeholder",
		config + "fqdn: {{ name }}.example":                                                      "template",
		config + "fqdn: a.{{ zone | lower }}":                                                    "template",
		config + "hostname: m-{{ trunc 4 .MachineID }}":                                          "",
		withJinja + "fqdn: {{ v1.region }}.example":                                              "",
		withJinja + "password: ${PW}":                                                            "placeholder",
		`{"networks": [{"ip_address": "${IP}"}]}`:                                                "placeholder",
		"#!/bin/sh\njoin <path:kv/data/a#token>":                                                 "Argo CD",

		config + "runcmd:\n- echo ${HOME}\n- [echo, '${HOME}']\n- ${CMD}":                "",
		config + "apt: {sources: {a: {source: 'deb ${MIRROR} ${RELEASE} main'}}}":        "",
		config + "write_files:\n- content: '{{ .Labels }}'":                              "",
		config + "write_files:\n- content: |\n    a: " + sopsValue:                       "",
		withJinja + "hostname: {{ v1.local_hostname }}\nfqdn: '{{ v1.local_hostname }}'": "",
		"#!/bin/sh\n${CMD}\ncat > f <<E\nsops_mac=" + sopsValue + "\nE":                  "",
		"not: [yaml ${A}": "",

		config + "chpasswd:\n  list: |\n    a:plain\n    root:${PW}\n":         "placeholder",
		config + "chpasswd:\n  list: |\n    root:$6$salt$hash\n    a:x${y}z\n": "",
	})
}
