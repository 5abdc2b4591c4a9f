package render

import "github.com/metalsync/metalsync/drift"

// freeSection links each stuck host to its document, beside the comment that would free it.
func freeSection(level string, hosts hostList) section {
	s := tableSection(level+" To free the stuck hosts", "Host", "Declared at", "Once the cause is fixed, comment")
	for _, h := range hosts.with(drift.Stuck) {
		if page := link(code(place(h.File, h.Line)), h.URL); page != "" {
			s.items = append(s.items, tableRow(code(h.Name), page, code(h.Command)))
		}
	}
	return s
}
