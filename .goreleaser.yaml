# `make dist` builds a snapshot. See docs/building.md.
version: 2
project_name: aws-cloud-controller-manager

env:
  - VERSION={{ envOrDefault "VERSION" .Tag }}
  - IMAGE_REPOSITORY={{ envOrDefault "IMAGE_REPOSITORY" "localhost/aws-cloud-controller-manager" }}

snapshot:
  version_template: '{{ trimprefix .Env.VERSION "v" }}'

before:
  hooks:
    - deploy/release/package-chart.sh {{ .Env.VERSION }} {{ .Env.IMAGE_REPOSITORY }} .lab/chart

builds:
  - id: controller
    main: ./cmd/aws-cloud-controller-manager
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ['-s -w -X main.version={{ .Env.VERSION }}']
    mod_timestamp: '{{ .CommitTimestamp }}'
  # Only the images have this.
  - id: hold
    main: ./cmd/aws-elb-hold
    binary: aws-elb-hold
    env: [CGO_ENABLED=0]
    goos: [linux]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: [-s -w]
    mod_timestamp: '{{ .CommitTimestamp }}'

archives:
  - id: controller
    ids: [controller]
    name_template: '{{ .ProjectName }}-{{ .Env.VERSION }}-{{ .Os }}-{{ .Arch }}'
    wrap_in_directory: true
    files:
      - {src: deploy/static-pod/*, dst: static-pod}
  # krew looks for the binary at the top of its archive.
  - id: plugin
    ids: [controller]
    name_template: 'kubectl-aws-elb-{{ .Env.VERSION }}-{{ .Os }}-{{ .Arch }}'
    files: [README.md]

sboms:
  - artifacts: archive
    ids: [controller]
    args: [$artifact, --output, spdx-json=$document]
    env: [SYFT_FILE_METADATA_CATALOGER_ENABLED=true, SYFT_CHECK_FOR_APP_UPDATE=false]

checksum:
  name_template: SHA256SUMS
  extra_files:
    - glob: .lab/chart/*.tgz

dockers:
  - goarch: amd64
    dockerfile: deploy/release/Dockerfile
    image_templates: ['{{ .Env.IMAGE_REPOSITORY }}:{{ .Env.VERSION }}-amd64']
    build_flag_templates: [--platform=linux/amd64]
  - goarch: arm64
    dockerfile: deploy/release/Dockerfile
    image_templates: ['{{ .Env.IMAGE_REPOSITORY }}:{{ .Env.VERSION }}-arm64']
    build_flag_templates: [--platform=linux/arm64]

docker_manifests:
  - name_template: '{{ .Env.IMAGE_REPOSITORY }}:{{ .Env.VERSION }}'
    image_templates:
      - '{{ .Env.IMAGE_REPOSITORY }}:{{ .Env.VERSION }}-amd64'
      - '{{ .Env.IMAGE_REPOSITORY }}:{{ .Env.VERSION }}-arm64'

krews:
  - name: aws-elb
    ids: [plugin]
    homepage: https://github.com/cloudproviderawselb/cloud-provider-aws-elb
    url_template: https://github.com/cloudproviderawselb/cloud-provider-aws-elb/releases/download/{{ .Env.VERSION }}/{{ .ArtifactName }}
    short_description: Explain and check AWS load balancers of Services
    description: |
      Shows whether each Service is serving, why a node or pod gets no traffic,
      and what an edit would do, in clusters that run cloud-provider-aws-elb.
    repository: {owner: cloudproviderawselb, name: cloud-provider-aws-elb}
    skip_upload: true

changelog:
  disable: true

release:
  draft: true
  github: {owner: cloudproviderawselb, name: cloud-provider-aws-elb}
  extra_files:
    - glob: .lab/chart/*.tgz
    - glob: dist/krew/*.yaml
