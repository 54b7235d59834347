# TargetGroupBinding, for a cluster that lacks the AWS Load Balancer Controller's definition. Either one will do.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: targetgroupbindings.elbv2.k8s.aws
  annotations:
    # Deleting this deletes every binding, and so empties their target groups.
    helm.sh/resource-policy: keep
spec:
  group: elbv2.k8s.aws
  scope: Namespaced
  names: {kind: TargetGroupBinding, plural: targetgroupbindings, singular: targetgroupbinding}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Service, type: string, jsonPath: .spec.serviceRef.name}
        - {name: Port, type: string, jsonPath: .spec.serviceRef.port}
        - {name: Synced, type: string, jsonPath: '.status.conditions[?(@.type=="LoadBalancerSynced")].status'}
        - {name: Serving, type: string, jsonPath: '.status.conditions[?(@.type=="LoadBalancerServing")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          description: Keeps an existing target group filled with a Service's nodes or pods.
          required: [spec]
          properties:
            spec:
              type: object
              required: [serviceRef]
              x-kubernetes-validations:
                - rule: >-
                    has(self.targetGroupARN) && self.targetGroupARN != '' ||
                    has(self.targetGroupName) && self.targetGroupName != ''
                  message: set targetGroupARN or targetGroupName
                - rule: "!has(self.nodeSelector) || !has(self.targetType) || self.targetType != 'ip'"
                  message: nodeSelector is only for instance targets
              properties:
                targetGroupARN:
                  type: string
                  maxLength: 256
                  description: The target group.
                  x-kubernetes-validations:
                    - {rule: self == oldSelf, message: it cannot change; make a new binding}
                targetGroupName:
                  type: string
                  maxLength: 32
                  description: The target group, if no ARN is given.
                  x-kubernetes-validations:
                    - {rule: self == oldSelf, message: it cannot change; make a new binding}
                serviceRef:
                  type: object
                  description: A Service in this namespace, and the number or name of one of its ports.
                  required: [name, port]
                  properties:
                    name: {type: string, minLength: 1, maxLength: 63}
                    port: {x-kubernetes-int-or-string: true}
                targetType: {type: string, enum: [instance, ip], description: Must be the target group's.}
                targetGroupProtocol:
                  type: string
                  enum: [HTTP, HTTPS, TCP, TLS, UDP, TCP_UDP]
                  description: Must be the target group's.
                ipAddressType: {type: string, enum: [ipv4, ipv6], description: Must be the target group's.}
                vpcID: {type: string, maxLength: 64, description: "The target group's VPC, if that is not the cluster's."}
                multiClusterTargetGroup:
                  type: boolean
                  description: Others register in the target group too, so only this binding's targets are removed.
                iamRoleArnToAssume:
                  type: string
                  maxLength: 2048
                  description: A role that the cloud config lists for this namespace.
                assumeRoleExternalId: {type: string, maxLength: 1224, description: The external ID that the role asks for.}
                nodeSelector:
                  type: object
                  description: Narrows the nodes that are instance targets.
                  x-kubernetes-map-type: atomic
                  properties:
                    matchLabels: {type: object, additionalProperties: {type: string}}
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: {type: string}
                          operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                          values: {type: array, items: {type: string}}
                networking:
                  type: object
                  description: Who may reach the targets. Without it, no security group rule is written.
                  properties:
                    ingress:
                      type: array
                      maxItems: 60
                      items:
                        type: object
                        required: [from, ports]
                        properties:
                          from:
                            type: array
                            maxItems: 60
                            items:
                              type: object
                              x-kubernetes-validations:
                                - rule: has(self.ipBlock) != has(self.securityGroup)
                                  message: set either ipBlock or securityGroup
                              properties:
                                ipBlock:
                                  type: object
                                  required: [cidr]
                                  properties:
                                    cidr: {type: string, maxLength: 64}
                                securityGroup:
                                  type: object
                                  required: [groupID]
                                  properties:
                                    groupID: {type: string, maxLength: 64}
                          ports:
                            type: array
                            maxItems: 60
                            items:
                              type: object
                              properties:
                                protocol: {type: string, enum: [TCP, UDP]}
                                port: {x-kubernetes-int-or-string: true}
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string, maxLength: 32768}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
