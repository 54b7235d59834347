package cloudconfig

// file is the INI file as gcfg fills it in: each field is a section or key.
// Values stay text here, so that an empty one means unset and every bad one is reported.
type file struct {
	Global          globalSection
	ServiceOverride map[string]*overrideSection
	NodeFilter      nodeFilterSection
	LoadBalancer    loadBalancerSection
	RateLimits      rateLimitsSection
	NodeRole        nodeRoleSection
	Draining        drainingSection

	TargetGroupBindings bindingsSection
}

// toggle is a boolean key. gcfg leaves it nil when absent, and empty when
// the key stands alone, which means true.
type toggle = *[]string

type globalSection struct {
	Zone                 string
	Region               string
	VPC                  string
	SubnetID             string
	RouteTableID         string
	RoleARN              string
	SourceARN            string
	KubernetesClusterID  string
	KubernetesClusterTag string
	NodeIPFamilies       []string

	SupportedTopologyInstanceTypePattern string

	DisableSecurityGroupIngress toggle
	ElbSecurityGroup            string
	NLBSecurityGroupMode        string

	ClusterServiceLoadBalancerHealthProbeMode       string
	ClusterServiceSharedLoadBalancerHealthProbePort string
	ClusterServiceSharedLoadBalancerHealthProbePath string
}

type overrideSection struct {
	Service       string
	Region        string
	URL           string
	SigningRegion string
	SigningName   string
	// SigningMethod is accepted and has no effect: every call is signed with SigV4.
	SigningMethod string
}

type nodeFilterSection struct {
	ControlPlaneNodes       string
	ControlPlaneLabel       []string
	ControlPlaneTaint       []string
	ControlPlaneInstanceTag []string
	DepartingTaint          []string
	ExcludeCordoned         toggle
	Selector                []string
	MaxTargets              string
}

type nodeRoleSection struct {
	MasterLabel toggle
}

type drainingSection struct {
	HoldNodes toggle
	MaxHold   string
	Image     string
	Namespace string
}

type loadBalancerSection struct {
	Classes        []string
	OnlyClasses    toggle
	DefaultType    string
	DefaultScheme  string
	Profile        string
	DriftPolicy    string
	DriftInterval  string
	HealthInterval string

	RulesPerSecurityGroup string
}

type bindingsSection struct {
	Enabled          toggle
	TrustedNamespace []string
	Role             []string
}
