package securitygroup

import "github.com/cloudproviderawselb/cloud-provider-aws-elb/internal/awsapi"

// Create is the operation that makes a group of ours.
type Create struct {
	Own  Own
	Tags awsapi.Tags
}

// Delete is the operation that deletes a group of ours.
type Delete struct {
	ID string
	// LeftBy is set for the backend group, which stays if any other load balancer has claimed it meanwhile.
	LeftBy string
}

// Authorize is the operation that adds rules. The group and the rules' sources may be Refs.
type Authorize struct {
	Group string
	Rules Rules
	// Replaced are revoked first if the old and the new rules do not fit in the group together.
	Replaced Rules
}

// Revoke is the operation that removes rules which no other load balancer can need.
type Revoke struct {
	GroupID string
	Rules   Rules
}

// Release is the operation that gives up node rules. One that is claimed when it runs stays, or changes its owner.
type Release struct {
	GroupID   string
	Rules     Rules
	NodeRules NodeRules
}

// Redescribe is the operation that gives rules other descriptions.
type Redescribe struct {
	GroupID string
	Rules   Rules
}
