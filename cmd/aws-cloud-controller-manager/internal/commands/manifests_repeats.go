package commands

import (
	"bytes"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// refuseRepeatedKeys finds keys that would silently replace a Service or a part of one, as
// the Kubernetes decoder keeps the last. Syntax errors are left for that decoder to word.
func refuseRepeatedKeys(text []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if decoder.Decode(&document) != nil {
			return nil
		}
		if err := repeatedKeyIn(&document, false); err != nil {
			return err
		}
	}
}

// repeatedKeyIn looks at the top level of every object, and at all of a Service.
func repeatedKeyIn(node *yaml.Node, inService bool) error {
	if node.Kind == yaml.MappingNode {
		isObject := false
		for i := 0; i < len(node.Content); i += 2 {
			if key, value := node.Content[i].Value, node.Content[i+1].Value; key == "kind" {
				isObject, inService = true, inService || value == "Service" || value == "ServiceList"
			}
		}
		if isObject || inService {
			if err := repeatedKeyOf(node, isObject); err != nil {
				return err
			}
		}
	}
	for _, child := range node.Content {
		if err := repeatedKeyIn(child, inService); err != nil {
			return err
		}
	}
	return nil
}

// repeatedKeyOf lets a repeat with the same scalar pass: charts write those, and they leave no doubt.
func repeatedKeyOf(mapping *yaml.Node, isObject bool) error {
	firstAt := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], mapping.Content[i+1]
		at, repeated := firstAt[key.Value]
		if !repeated {
			firstAt[key.Value] = i
			continue
		}
		first := mapping.Content[at+1]
		if key.Tag == "!!merge" ||
			(len(first.Content)+len(value.Content) == 0 && first.Kind == value.Kind && first.Value == value.Value) {
			continue
		}
		advice := "keep one"
		if isObject {
			advice = "is a --- missing between two documents?"
		}
		return fmt.Errorf("lines %d and %d both set %q; %s", mapping.Content[at].Line, key.Line, key.Value, advice)
	}
	return nil
}
