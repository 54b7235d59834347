# `make e2e-localstack` starts and removes this.
name: cloud-provider-aws-elb-e2e
services:
  localstack:
    image: ${LOCALSTACK_IMAGE:-localstack/localstack-pro:latest}
    ports:
      - 127.0.0.1:4566:4566
    environment:
      LOCALSTACK_AUTH_TOKEN: ${LOCALSTACK_AUTH_TOKEN:?LocalStack needs a token of a plan that includes ELB}
      # Instances are records only, so LocalStack needs no Docker socket.
      EC2_VM_MANAGER: mock
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:4566/_localstack/health"]
      interval: 2s
      retries: 90
