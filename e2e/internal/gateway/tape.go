package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
)

// Names maps a label to something that differs from one run to the next, such as a subnet's ID.
// On a tape, {label} stands in its place. No value may be a prefix of another.
type Names map[string]string

func (n Names) hide(text string) string {
	var pairs []string
	for label, value := range n {
		pairs = append(pairs, value, "{"+label+"}")
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func (n Names) fill(text string) string {
	for label, value := range n {
		text = strings.ReplaceAll(text, "{"+label+"}", value)
	}
	return text
}

// tapedWrite is one line of a tape.
type tapedWrite struct {
	API    API    `json:"api"`
	Action string `json:"action"`
	// Creates is the label by which later lines refer to the new resource.
	Creates string            `json:"creates,omitempty"`
	Params  map[string]string `json:"params"`
}

// Tape returns the writes that succeeded as JSON lines, which Replay can repeat in another account.
func (r Records) Tape(names Names) ([]byte, error) {
	names = maps.Clone(names)
	var tape bytes.Buffer
	for i, record := range r.Writes() {
		if record.Status != http.StatusOK {
			continue
		}
		write := tapedWrite{API: record.API, Action: record.Action, Params: map[string]string{}}
		for name := range record.Params {
			// The account differs between runs, and a rule need not name it.
			if !strings.HasSuffix(name, ".UserId") {
				write.Params[name] = names.hide(record.Params.Get(name))
			}
		}
		if record.Created != "" {
			write.Creates = fmt.Sprint(strings.TrimPrefix(record.Action, "Create"), "-", i)
			names[write.Creates] = record.Created
		}
		if err := json.NewEncoder(&tape).Encode(write); err != nil {
			return nil, err
		}
	}
	return tape.Bytes(), nil
}

// Replay makes a tape's writes, which are neither recorded nor intercepted.
func (g *Gateway) Replay(ctx context.Context, tape []byte, names Names) error {
	names = maps.Clone(names)
	for line := range bytes.Lines(tape) {
		var write tapedWrite
		if err := json.Unmarshal(line, &write); err != nil {
			return err
		}
		call := Call{API: write.API, Action: write.Action, Params: url.Values{}}
		for name, value := range write.Params {
			call.Params.Set(name, names.fill(value))
		}
		response := g.correct(ctx, call)
		if !response.OK() {
			return fmt.Errorf("replaying %s: %s", call, response.Body)
		}
		if write.Creates != "" {
			names[write.Creates] = assignedID(call, response)
		}
	}
	return nil
}

// assignedID is the ID or ARN that AWS chose for what a call created, or empty.
func assignedID(call Call, response Response) string {
	switch {
	case call.Is(EC2, "CreateSecurityGroup"):
		return response.text("//groupId")
	case call.Is(ELBv2, "CreateLoadBalancer", "CreateTargetGroup", "CreateListener"):
		return createdID(call, response)
	}
	return ""
}
