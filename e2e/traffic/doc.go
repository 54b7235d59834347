// Package traffic sends real connections through the load balancers of real clusters. Run it with make traffic.
package traffic
