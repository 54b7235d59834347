apiVersion: v2
name: aws-cloud-controller-manager
description: Runs Classic and Network Load Balancers for Services, and keeps Nodes in step with their EC2 instances.
type: application
version: 0.1.0
