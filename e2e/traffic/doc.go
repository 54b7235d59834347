// Package traffic removes nodes under real connections, through real kube-proxies. Run it with make traffic.
package traffic
