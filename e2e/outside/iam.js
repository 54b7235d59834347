// Replays the calls of an end-to-end run against the policy that each controller printed for itself.
// Usage: node iam.js FOLDER. Each file there has a controller's policies, and then what it asked of IAM.
import { runSimulation } from '@cloud-copilot/iam-simulate'
import { finish, logsIn, readLog } from './logs.js'

// The policy must deny these on a resource of someone else's. Each must occur in the run.
const guarded = [
  'elasticloadbalancing:DeleteLoadBalancer',
  'elasticloadbalancing:DeleteLoadBalancerListeners',
  'elasticloadbalancing:DeleteTargetGroup',
  'elasticloadbalancing:DeregisterInstancesFromLoadBalancer',
  'elasticloadbalancing:DeregisterTargets',
  'ec2:DeleteSecurityGroup',
  'ec2:RevokeSecurityGroupIngress',
]

const foreigners = {
  "another cluster's": { 'kubernetes.io/cluster/another': 'owned', 'kubernetes.io/service-name': 'default/web' },
  'an untagged': {},
}

// The simulator knows only Classic's version of these two actions, and so takes no other ARN for them.
function asSimulated({ Action, Resource }) {
  const isTagging = ['elasticloadbalancing:AddTags', 'elasticloadbalancing:RemoveTags'].includes(Action)
  return isTagging ? Resource.replace(/:(targetgroup|listener)\/.*/, ':loadbalancer/any') : Resource
}

async function decide(policies, access) {
  const contextVariables = access.VPC ? { 'ec2:Vpc': access.VPC } : {}
  for (const [key, value] of Object.entries(access.Tags ?? {})) contextVariables[`aws:ResourceTag/${key}`] = value
  const result = await runSimulation({
    identityPolicies: policies.map((policy, i) => ({ name: `policy-${i}`, policy })),
    serviceControlPolicies: [],
    resourceControlPolicies: [],
    request: {
      principal: `arn:aws:iam::${access.Account}:role/control-plane`,
      action: access.Action,
      resource: { resource: asSimulated(access), accountId: access.Account },
      contextVariables,
    },
  }, {})
  return result.overallResult ?? `not simulated: ${JSON.stringify(result.errors)}`
}

const failures = []
const tried = new Set()
let allowed = 0
let denied = 0
let repeats = 0
for (const log of logsIn(process.argv[2])) {
  const [policies, ...accesses] = readLog(log)
  for (const access of accesses) {
    // What is gone has no tags, so deleting it again is denied. The controller expects that.
    if (access.Missing && access.Action.includes(':Delete')) {
      repeats++
      continue
    }
    const decision = await decide(policies, access)
    if (decision === 'Allowed') allowed++
    else failures.push(`${decision} for ${JSON.stringify(access)}`)

    if (!guarded.includes(access.Action)) continue
    tried.add(access.Action)
    for (const [whose, Tags] of Object.entries(foreigners)) {
      const VPC = access.VPC && access.VPC.replace(/vpc-\w+$/, 'vpc-00000000000000000')
      const decision = await decide(policies, { ...access, Tags, VPC })
      if (decision === 'ImplicitlyDenied') denied++
      else failures.push(`${decision} for ${access.Action} on ${whose} resource`)
    }
  }
}
for (const action of guarded.filter((action) => !tried.has(action))) failures.push(`the run never called ${action}`)
finish(
  `${allowed} requests allowed, ${denied} for foreign resources denied, ${repeats} deletions of what was gone left out`,
  failures)
