import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'

// readLog returns the distinct JSON lines of one file.
export function readLog(path) {
  return [...new Set(readFileSync(path, 'utf8').split('\n'))].filter(Boolean).map((line) => JSON.parse(line))
}

export function logsIn(folder) {
  return readdirSync(folder).map((name) => join(folder, name))
}

// finish prints the first few distinct failures, and exits with 1 if there is any.
export function finish(summary, failures) {
  const distinct = [...new Set(failures)]
  for (const failure of distinct.slice(0, 30)) console.error(`FAIL: ${failure}`)
  console.log(`${summary}; ${distinct.length} failures.`)
  process.exitCode = distinct.length > 0 ? 1 : 0
}
