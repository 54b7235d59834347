package gateway

import (
	"bytes"
	"net/http"

	"github.com/beevik/etree"
)

// Response is an answer in the XML of AWS's query protocol.
type Response struct {
	Status int
	Body   []byte
}

// Empty is a successful answer to call that holds nothing.
func Empty(call Call) Response {
	doc := etree.NewDocument()
	root := doc.CreateElement(call.Action + "Response")
	if call.API != EC2 {
		root.CreateElement(call.Action + "Result")
	}
	return render(http.StatusOK, doc)
}

// Fail is an error in the form that the call's API uses. The SDK retries a status of 500 or more.
func Fail(call Call, status int, code, message string) Response {
	root, path := "ErrorResponse", "Error/"
	if call.API == EC2 {
		root, path = "Response", "Errors/Error/"
	}
	doc := etree.NewDocument()
	setText(doc.CreateElement(root), path+"Code", code)
	setText(doc.Root(), path+"Message", message)
	return render(status, doc)
}

func refuse(call Call, code, message string) Response {
	return Fail(call, http.StatusBadRequest, code, message)
}

// OK reports whether the call succeeded.
func (r Response) OK() bool { return r.Status == http.StatusOK }

// ErrorCode is AWS's code for a failed call, or empty.
func (r Response) ErrorCode() string {
	if r.OK() {
		return ""
	}
	return r.text("//Error/Code")
}

// find returns the elements at an etree path; a body that is not XML has none.
func (r Response) find(path string) []*etree.Element {
	doc := etree.NewDocument()
	if doc.ReadFromBytes(r.Body) != nil {
		return nil
	}
	return doc.FindElements(path)
}

func (r Response) texts(path string) []string {
	var texts []string
	for _, element := range r.find(path) {
		texts = append(texts, element.Text())
	}
	return texts
}

func (r Response) text(path string) string {
	if texts := r.texts(path); len(texts) > 0 {
		return texts[0]
	}
	return ""
}

// edit changes each element at path in a successful response.
func (r Response) edit(path string, change func(*etree.Element)) Response {
	doc := etree.NewDocument()
	if !r.OK() || doc.ReadFromBytes(r.Body) != nil {
		return r
	}
	for _, element := range doc.FindElements(path) {
		change(element)
	}
	return render(r.Status, doc)
}

// as relabels the response to one call as the answer to another whose result has the same shape.
func (r Response) as(from, to Call) Response {
	r.Body = bytes.ReplaceAll(r.Body, []byte(from.Action+"Res"), []byte(to.Action+"Res"))
	return r
}

func render(status int, doc *etree.Document) Response {
	body, err := doc.WriteToBytes()
	if err != nil {
		return Response{Status: http.StatusBadGateway, Body: []byte(err.Error())}
	}
	return Response{Status: status, Body: body}
}
