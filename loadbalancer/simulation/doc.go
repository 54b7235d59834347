// Package simulation tests the controller from outside. The framework's Service controller, the informers, the
// inventory and the pacer all run, on a fake account and a fake clock. A test edits Kubernetes objects, makes AWS
// misbehave, lets time pass, and looks at the account.
package simulation
