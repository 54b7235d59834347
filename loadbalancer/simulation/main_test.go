package simulation

import (
	"flag"
	"os"
	"runtime/debug"
	"testing"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/klog/v2"
)

var showLog = flag.Bool("log", false, "print the controller's log")

func TestMain(m *testing.M) {
	flag.Parse()
	// The second handler paces errors by the real clock, and so would sleep for decades on a fake one.
	utilruntime.ErrorHandlers = utilruntime.ErrorHandlers[:1]
	if !*showLog {
		klog.SetLoggerWithOptions(klog.Logger{}, klog.ContextualLogger(true))
		utilruntime.ErrorHandlers = nil
	}
	// A fake watch panics when it is full.
	watch.DefaultChanSize = 500
	// Little memory is live, so the default would collect all the time.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(1000)
	}
	os.Exit(m.Run())
}
