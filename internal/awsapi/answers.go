package awsapi

import (
	"bufio"
	"context"
	"errors"
	"io"
	"regexp"

	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// ErrNoResult is for an answer that says "OK" and nothing else, as a proxy or an outage can give.
// The SDK takes that for success, and a missing list for an empty one.
var ErrNoResult = errors.New("AWS's answer lacks its result")

// RequireList returns ErrNoResult for a list that an answer lacks. The SDK makes an empty one empty, not nil.
func RequireList[Item any](items []Item) error {
	if items == nil {
		return ErrNoResult
	}
	return nil
}

// Every answer of these APIs begins with an element such as DeleteRouteResponse.
var answerStart = regexp.MustCompile(`<\w+Response\b`)

const answerStartLength = 512

// requireAnswer covers the writes too, which have no list to miss.
func requireAnswer(stack *middleware.Stack) error {
	return stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("RequireAnswer", checkAnswer), middleware.After)
}

func checkAnswer(
	ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler,
) (middleware.DeserializeOutput, middleware.Metadata, error) {
	out, metadata, err := next.HandleDeserialize(ctx, in)
	response, isHTTP := out.RawResponse.(*smithyhttp.Response)
	if err != nil || !isHTTP || response.StatusCode >= 300 {
		return out, metadata, err
	}
	body := bufio.NewReaderSize(response.Body, answerStartLength)
	response.Body = struct {
		io.Reader
		io.Closer
	}{body, response.Body}
	start, err := body.Peek(answerStartLength)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
	case !answerStart.Match(start):
		err = ErrNoResult
	default:
		return out, metadata, nil
	}
	return out, metadata, errors.Join(err, response.Body.Close())
}
