package traffic

import "testing"

func TestWhichTargetGroupsDropClientIPsByDefault(t *testing.T) {
	for _, c := range []struct {
		targetType TargetType
		protocol   Protocol
		want       bool
	}{
		{Instance, TCP, false}, {Instance, TLS, false}, {IP, TCP, true}, {IP, TLS, true}, {IP, UDP, false}, {IP, TCPUDP,
			false},
	} {
		if got := c.targetType.DropsClientIPByDefault(c.protocol); got != c.want {
			t.Errorf("%s %s: got %t", c.targetType, c.protocol, got)
		}
	}
}
