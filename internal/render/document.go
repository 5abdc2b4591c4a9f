package render

import (
	"slices"
	"strings"
)

// section is a part of a Markdown document. It stays well formed with any first few of its items.
type section struct {
	head  string
	items []string
	tail  string
}

func paragraph(text string) section {
	if text == "" {
		return section{}
	}
	return section{items: []string{text + "\n\n"}}
}

// document is a Markdown text that can be shortened. Its sections are in order of importance.
type document []section

const (
	cutMark = "_Not all are shown._\n\n"
	// bulkyItem is the size past which an item, such as a long grant, waits for room left over.
	bulkyItem = 8000
	// One part in sharedPart of a shortened document is divided evenly among its sections.
	sharedPart = 4
)

// fit writes the document in at most limit bytes, or whole if limit is 0. If anything is left
// out, it ends with the text that says where to find the rest.
func (d document) fit(limit int, rest string) (body string, whole bool) {
	d = slices.DeleteFunc(slices.Clone(d), func(s section) bool { return len(s.items) == 0 })
	kept := make([]int, len(d))
	for i, s := range d {
		kept[i] = len(s.items)
	}
	body = d.write(kept)
	if limit <= 0 || len(body) <= limit {
		return body, true
	}
	rest = "\n" + rest + "\n"
	if len(rest) > limit {
		return "", false
	}
	clear(kept)
	room := limit - len(rest)
	// Each section first gets a small share, so that one long list cannot hide that others exist.
	share := room / sharedPart / len(d)
	for i, s := range d {
		if len(s.items[0]) > bulkyItem {
			continue
		}
		kept[i], room = s.grow(0, share, room)
		if kept[i] == 0 {
			d = d[:i] // what is less important must not take its place
			break
		}
	}
	for i, s := range d {
		kept[i], room = s.grow(kept[i], room, room)
	}
	return d.write(kept) + rest, false
}

// grow keeps more items: the first if there is room, and others until they have used the share.
func (s section) grow(kept, share, room int) (nowKept, roomLeft int) {
	for kept < len(s.items) {
		size := len(s.items[kept])
		if kept == 0 {
			size += len(s.head) + len(s.tail)
			if len(s.items) > 1 {
				size += len(cutMark)
			}
		}
		if size > room || kept > 0 && size > share {
			break
		}
		kept++
		share -= size
		room -= size
	}
	return kept, room
}

func (d document) write(kept []int) string {
	var b strings.Builder
	for i, s := range d {
		if kept[i] == 0 {
			continue
		}
		b.WriteString(s.head)
		for _, item := range s.items[:kept[i]] {
			b.WriteString(item)
		}
		b.WriteString(s.tail)
		if kept[i] < len(s.items) {
			b.WriteString(cutMark)
		}
	}
	return strings.TrimSuffix(b.String(), "\n")
}

func (d document) whole() string {
	body, _ := d.fit(0, "")
	return body
}

func tableRow(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func tableHead(columns ...string) string {
	return tableRow(columns...) + strings.Repeat("|---", len(columns)) + "|\n"
}

func tableSection(title string, columns ...string) section {
	return section{head: title + "\n\n" + tableHead(columns...), tail: "\n"}
}

// folded hides Markdown behind a summary, which is HTML and so must hold no outside text.
func folded(summary, markdown string) string {
	return "<details><summary>" + summary + "</summary>\n\n" + markdown + "\n\n</details>\n\n"
}
