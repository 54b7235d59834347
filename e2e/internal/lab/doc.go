// Package lab runs a cloud-controller-manager against a real kube-apiserver and an AWS emulator, all on loopback.
// Labs share etcd and moto. Each has its own apiserver, gateway, account, VPC and cluster ID, so they run in parallel.
//
// A test reads like this:
//
//	l := newLab(t)
//	l.AddWorker("a")
//	l.StartController(lab.Controller{})
//	web := l.CreateService("web", lab.AsNLB)
//	l.WaitForTargets(web, "a")
//	l.DeleteServices(web)
//	l.NothingLeft()
//
// The controller runs as the user that rbac.yaml binds, with dummy credentials and none of your environment.
// LAB_BINARY names it; without that, one is built. A denial by its own IAM policy fails the test, unless Lab.Denied
// collects it.
//
// Waits give up after two minutes, so assert calls and state, not times. Lab.Gateway lists and intercepts the
// controller's calls. Where moto is wrong, add to gateway.MotoCorrections, and do not change the product to suit it.
// Some corrections keep state that moto lacks, so read results through the lab's clients.
//
// A failed test prints the end of the controller's log and its last AWS calls. The flag -update rewrites golden files.
package lab
