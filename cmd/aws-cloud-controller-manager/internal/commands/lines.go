package commands

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	yamlnodes "go.yaml.in/yaml/v3"
)

var (
	lineInMessage = regexp.MustCompile(`^[^"]*\bline (\d+)`)
	// keyInMessage finds the annotation or field that a message begins by naming.
	keyInMessage = regexp.MustCompile(
		`(?:annotations? "?|spec\.|metadata\.|unknown field "(?:[\w\[\]]+\.)*)([\w./<>-]*\w)|^(port|tag) `)
)

// lineOf returns the line of a document that a message is about: that of the key which it names, or else the Service's.
func lineOf(document []byte, service, message string) int {
	if match := lineInMessage.FindStringSubmatch(message); match != nil && service == "" {
		line, _ := strconv.Atoi(match[1]) // It is all digits.
		return line
	}
	var root yamlnodes.Node
	if yamlnodes.Unmarshal(document, &root) != nil {
		return 1
	}
	within := find(&root, func(node *yamlnodes.Node) bool {
		return service == "" ||
			valueOf(valueOf(node, "metadata"), "name").Value == service && valueOf(node, "spec").Line > 0
	})
	match := keyInMessage.FindStringSubmatch(message)
	if match == nil {
		return max(1, within.Line)
	}
	name := match[1] + map[string]string{"port": "ports", "tag": "additional-resource-tags"}[match[2]]
	key := find(within, func(node *yamlnodes.Node) bool {
		return node.Value == name || strings.HasSuffix(node.Value, "/aws-load-balancer-"+name)
	})
	return max(1, within.Line, key.Line)
}

// find returns the first node that matches, or an empty one.
func find(node *yamlnodes.Node, matches func(*yamlnodes.Node) bool) *yamlnodes.Node {
	if matches(node) {
		return node
	}
	for _, child := range node.Content {
		if found := find(child, matches); found.Line > 0 {
			return found
		}
	}
	return &yamlnodes.Node{}
}

func valueOf(mapping *yamlnodes.Node, key string) *yamlnodes.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if mapping.Kind == yamlnodes.MappingNode && pair[0].Value == key {
			return pair[1]
		}
	}
	return &yamlnodes.Node{}
}
