// Validates the requests that the unit tests sent to the fake against AWS's API models, as botocore ships them.
// Usage: node apimodel.js FOLDER BOTOCORE_DATA
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { gunzipSync } from 'node:zlib'
import Ajv from 'ajv'
import { finish, logsIn, readLog } from './logs.js'

const [folder, botocoreData] = process.argv.slice(2)

const modelFolders = {
  EC2: 'ec2/2016-11-15',
  'Elastic Load Balancing': 'elb/2012-06-01',
  'Elastic Load Balancing v2': 'elbv2/2015-12-01',
}

// pip's botocore has its models compressed, and conda's has not.
function readModel(api) {
  const path = join(botocoreData, modelFolders[api], 'service-2.json')
  return JSON.parse(existsSync(path) ? readFileSync(path) : gunzipSync(readFileSync(`${path}.gz`)))
}

// schemaOf says in JSON Schema what a shape of the model allows.
function schemaOf(model, name) {
  const shape = model.shapes[name]
  switch (shape.type) {
    case 'structure': {
      const members = Object.entries(shape.members).map(([key, member]) => [key, schemaOf(model, member.shape)])
      const properties = Object.fromEntries(members)
      return { type: 'object', properties, required: shape.required, additionalProperties: false }
    }
    case 'list':
      return { type: 'array', items: schemaOf(model, shape.member.shape), minItems: shape.min, maxItems: shape.max }
    case 'string': {
      const pattern = shape.pattern && `^(?:${shape.pattern})$`
      return { type: 'string', minLength: shape.min, maxLength: shape.max, pattern, enum: shape.enum }
    }
    case 'integer':
    case 'long':
      return { type: 'integer', minimum: shape.min, maximum: shape.max }
    default:
      return {}
  }
}

// asSent drops what the Go SDK leaves off the wire: nil pointers, and enums that are not set.
function asSent(value, schema) {
  if (Array.isArray(value)) return value.map((item) => asSent(item, schema?.items))
  if (typeof value !== 'object') return value
  const sent = {}
  for (const [key, field] of Object.entries(value)) {
    const member = schema?.properties?.[key]
    const isUnsetEnum = field === '' && (!member || member.enum)
    if (field !== null && !isUnsetEnum) sent[key] = asSent(field, member)
  }
  return sent
}

const ajv = new Ajv({ verbose: true })
const models = Object.fromEntries(Object.keys(modelFolders).map((api) => [api, readModel(api)]))
// The model says 3600, but the user guide for Classic load balancers allows 4000.
models['Elastic Load Balancing'].shapes.IdleTimeout.max = 4000
const validators = new Map()

function validatorFor({ API, Operation }) {
  const key = `${API} ${Operation}`
  if (!validators.has(key)) {
    validators.set(key, ajv.compile(schemaOf(models[API], models[API].operations[Operation].input.shape)))
  }
  return validators.get(key)
}

const failures = []
let count = 0
for (const log of logsIn(folder)) {
  for (const request of readLog(log)) {
    count++
    const validate = validatorFor(request)
    if (validate(asSent(request.Input, validate.schema))) continue
    const [{ instancePath, message, data }] = validate.errors
    failures.push(`${request.API} ${request.Operation}${instancePath} ${message}: ${JSON.stringify(data).slice(0, 200)}`)
  }
}
if (count === 0) failures.push(`${folder} holds no request`)
finish(`${count} distinct requests of ${validators.size} operations checked against the API models`, failures)
