package render

import "github.com/metalsync/metalsync/drift"

// freeSection links each stuck host to its document, beside the comment that would free it.
func freeSection(level string, hosts hostList) section {
	s := tableSection(level+" To free the stuck hosts", "Host", "Declared at", "Once the cause is fixed, comment")
	// A canary that has halted its rollout has a command even when it is well again.
	for _, h := range hosts.where(func(h *drift.HostReport) bool {
		return h.Verdict == drift.Stuck || h.Command != "" && h.Verdict != drift.Unknown
	}) {
		if page := link(code(place(h.File, h.Line)), h.URL); page != "" {
			s.items = append(s.items, tableRow(code(h.Name), page, code(h.Command)))
		}
	}
	return s
}
