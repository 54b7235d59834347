package gateway

import (
	"slices"
	"strings"

	"github.com/beevik/etree"
)

func textOf(parent *etree.Element, path string) string {
	if element := parent.FindElement(path); element != nil {
		return element.Text()
	}
	return ""
}

// ensure returns the element at a slash-separated path, creating what is missing.
func ensure(parent *etree.Element, path string) *etree.Element {
	for name := range strings.SplitSeq(path, "/") {
		child := parent.SelectElement(name)
		if child == nil {
			child = parent.CreateElement(name)
		}
		parent = child
	}
	return parent
}

func setText(parent *etree.Element, path, text string) {
	ensure(parent, path).SetText(text)
}

func setDefault(parent *etree.Element, path, text string) {
	if textOf(parent, path) == "" {
		setText(parent, path, text)
	}
}

func remove(parent *etree.Element, names ...string) {
	for _, child := range parent.ChildElements() {
		if slices.Contains(names, child.Tag) {
			parent.RemoveChild(child)
		}
	}
}

// emptied returns the named child with nothing in it.
func emptied(parent *etree.Element, name string) *etree.Element {
	remove(parent, name)
	return parent.CreateElement(name)
}

func setStrings(parent *etree.Element, name string, items []string) {
	list := emptied(parent, name)
	for _, item := range items {
		list.CreateElement("member").SetText(item)
	}
}

// addMember appends a structure of alternating field names and values to list, leaving out empty fields.
func addMember(list *etree.Element, fields ...string) *etree.Element {
	member := list.CreateElement("member")
	for field := range slices.Chunk(fields, 2) {
		if field[1] != "" {
			setText(member, field[0], field[1])
		}
	}
	return member
}

// dropRepeats keeps the first member of list for each value of key.
func dropRepeats(list *etree.Element, key string) {
	var seen []string
	for _, member := range list.ChildElements() {
		if slices.Contains(seen, textOf(member, key)) {
			list.RemoveChild(member)
		}
		seen = append(seen, textOf(member, key))
	}
}
