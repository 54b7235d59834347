# The top folder's image, around the binaries that goreleaser has built.
FROM --platform=$BUILDPLATFORM golang:1.26 AS certificates

FROM scratch
COPY --from=certificates /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY aws-cloud-controller-manager aws-elb-hold /bin/
USER 65532:65532
ENTRYPOINT ["/bin/aws-cloud-controller-manager"]
