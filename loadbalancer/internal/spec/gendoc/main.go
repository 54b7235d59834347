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
	if err := template.Must(template.New("page").Parse(page)).Execute(&out, spec.Reference()); err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(os.Args[1], out.Bytes(), 0o644); err != nil {
		log.Fatal(err)
	}
}
