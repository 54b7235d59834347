package commands

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/cloudproviderawselb/cloud-provider-aws-elb/loadbalancer/inspect"
)

const drainPollInterval = time.Second

func newDrain() *cobra.Command {
	command := &cobra.Command{
		Use: "drain NODE", Short: "Take a node out of every load balancer, and wait", Args: cobra.ExactArgs(1),
		Long: "Ask the running controller to take a node out of every load balancer, and wait\n" +
			"until none is draining it. No pod is evicted, and AWS credentials are not\n" +
			"needed. The exit code is 0 once it is drained, 1 if time runs out and 2 for an\nerror.",
		Example: `  # Make a node safe to terminate
  PROGRAM drain ip-10-0-1-5.ec2.internal && kubectl drain ip-10-0-1-5.ec2.internal

  # Put it back
  PROGRAM drain ip-10-0-1-5.ec2.internal --undo`,
	}
	options := addKubernetesOptions(command)
	command.ValidArgsFunction = options.completeNode
	timeout := command.Flags().Duration("timeout", 10*time.Minute, "How long to wait; the node stays out afterwards")
	undo := command.Flags().Bool("undo", false, "Take the request back, and do not wait")
	command.RunE = func(command *cobra.Command, args []string) error {
		c, err := options.kubernetes()
		if err != nil {
			return err
		}
		state, verdict := inspect.DrainState{Node: args[0]}, "is not marked for draining any more"
		if *undo {
			err = inspect.UndoDrain(command.Context(), c.client, state.Node)
		} else {
			state, err = drainAndWait(command, c.client, state.Node, *timeout)
			verdict = verdictOn(state, *timeout)
		}
		switch {
		case err != nil:
			return err
		case options.output.json:
			err = printJSON(command.OutOrStdout(), state)
		default:
			paragraph(command.OutOrStdout(), "", state.Node+" "+verdict+".")
		}
		return cmp.Or[error](err, exitCode(one(!*undo && !state.Drained)*exitFound))
	}
	return command
}

// drainAndWait returns the last state that it saw, and no error if only the time has run out.
func drainAndWait(
	command *cobra.Command, client kubernetes.Interface, node string, timeout time.Duration,
) (state inspect.DrainState, err error) {
	ctx, began := command.Context(), time.Now()
	if err := inspect.RequestDrain(ctx, client, node); err != nil {
		return state, err
	}
	err = wait.PollUntilContextCancel(ctx, drainPollInterval, true, func(ctx context.Context) (bool, error) {
		now, err := inspect.ReadDrain(ctx, client, node)
		if err != nil {
			return false, err
		}
		if now.Message != state.Message && !now.Drained {
			paragraph(command.ErrOrStderr(), fmt.Sprintf("%6s  ", time.Since(began).Round(time.Second)), now.Message)
		}
		state = now
		return state.Drained || time.Since(began) >= timeout, nil
	})
	return state, err
}

func verdictOn(state inspect.DrainState, timeout time.Duration) string {
	if state.Drained {
		return "is drained"
	}
	silence := "the controller has not answered; see that it runs, and may patch nodes/status"
	return fmt.Sprintf("is not drained after %v: %s", timeout, cmp.Or(state.Message, silence))
}

// newHold is what a hold pod starts. The pod cannot name aws-elb-hold itself, as its image may be a pause image.
func newHold() *cobra.Command {
	return &cobra.Command{
		Use: "hold", Hidden: true, Args: cobra.NoArgs,
		Run: func(command *cobra.Command, _ []string) {
			small := filepath.Join(filepath.Dir(os.Args[0]), "aws-elb-hold")
			err := syscall.Exec(small, []string{small}, os.Environ())
			// An image of someone's own making may have only this program. Its pod must hold all the same.
			command.PrintErrf("%s: %v\n", small, err)
			ended, stop := signal.NotifyContext(command.Context(), syscall.SIGTERM, os.Interrupt)
			defer stop()
			<-ended.Done()
		},
	}
}
