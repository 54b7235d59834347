- id: aws-elb-lint
  name: Check Services for cloud-provider-aws-elb
  entry: aws-cloud-controller-manager lint
  language: golang
  types_or: [yaml, json]
  # Name the folders that hold manifests: any other file is an error.
  files: ^(deploy|manifests|k8s)/
