package fake

import (
	"encoding/json"
	"os"
	"sync"
)

// requestLog is a new file in the folder that FAKE_AWS_REQUESTS names, for `make check-api-model`.
// It is nil without one.
var requestLog = sync.OnceValue(func() *os.File {
	folder := os.Getenv("FAKE_AWS_REQUESTS")
	if folder == "" {
		return nil
	}
	file, err := os.CreateTemp(folder, "*.jsonl")
	if err != nil {
		panic(err)
	}
	return file
})

var loggedRequests sync.Map

// logRequest writes each distinct request once.
func logRequest(call Call) {
	if requestLog() == nil {
		return
	}
	line, err := json.Marshal(call)
	if _, seen := loggedRequests.LoadOrStore(string(line), true); err == nil && !seen {
		_, err = requestLog().Write(append(line, '\n'))
	}
	if err != nil {
		panic(err)
	}
}
