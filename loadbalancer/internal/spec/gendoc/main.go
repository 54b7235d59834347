// Command gendoc writes the annotation reference from the annotation table.
package main

import (
	"bytes"
	_ "embed"
	"log"
	"os"
	"text/template"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/internal/spec"
)

//go:embed annotations.md.tmpl
var page string

func main() {
	var out bytes.Buffer
	content := struct {
		Rows    []spec.Row
		Foreign []spec.Foreign
	}{spec.Reference(), spec.ForeignAnnotations()}
	if err := template.Must(template.New("page").Parse(page)).Execute(&out, content); err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(os.Args[1], out.Bytes(), 0o644); err != nil {
		log.Fatal(err)
	}
}
