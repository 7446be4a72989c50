package reseat

import (
	"time"

	hostDevices "reseat.dev/reseat/internal/bindings/reseat_plugin_devices"
	hostPods "reseat.dev/reseat/internal/bindings/reseat_plugin_pods"
	hostReport "reseat.dev/reseat/internal/bindings/reseat_plugin_report"
	hostSurvey "reseat.dev/reseat/internal/bindings/reseat_plugin_survey"
	hostTypes "reseat.dev/reseat/internal/bindings/reseat_plugin_types"
	hostViews "reseat.dev/reseat/internal/bindings/reseat_plugin_views"
)

// Records of the contract.
type (
	// Requirement is one term of a [Selector]. Its operator is In, NotIn, Exists or DoesNotExist.
	Requirement = hostTypes.Requirement
	// Taint is a node's.
	Taint = hostTypes.Taint
	// Owner is an owner reference.
	Owner = hostPods.Owner
	// Replicas are those of a workload.
	Replicas = hostSurvey.Replicas
	// Count is of a node's devices. Taken follows the plan so far.
	Count = hostDevices.Count
	// Gauge has one resource's marks and each node's usage, in percent.
	Gauge = hostReport.Gauge
)

// Selector matches what meets all of its requirements.
type Selector []Requirement

// ParseSelector reads one as kubectl does, such as "pool=blue,zone in (a,b)".
func ParseSelector(text string) (Selector, error) { return unpack(hostSurvey.ParseSelector(text)) }

// ParseQuantity reads one such as "250m" or "1Gi" into whole units.
func ParseQuantity(text string) (float64, error) { return unpack(hostViews.ParseQuantity(text)) }

// Duration is an argument that is written as "1h30m", and is not negative.
type Duration struct{ time.Duration }

// UnmarshalText reads it as reseat reads its own.
func (d *Duration) UnmarshalText(text []byte) error {
	nanoseconds, err := unpack(hostSurvey.ParseDuration(string(text)))
	d.Duration = time.Duration(nanoseconds)
	return err
}

// Condition is a pod's or a node's.
type Condition struct {
	Type, Status, Reason string
	// LastTransition is zero if it is not known.
	LastTransition time.Time
}

func conditions(all []hostTypes.Condition) []Condition {
	return each(all, func(c hostTypes.Condition) Condition {
		condition := Condition{Type: c.Kind, Status: c.Status, Reason: c.Reason}
		if at, ok := c.LastTransition.Get(); ok {
			condition.LastTransition = time.Unix(at, 0)
		}
		return condition
	})
}

// QoS is a pod's class.
type QoS uint8

// The classes, in the order in which they are evicted.
const (
	BestEffort QoS = iota
	Burstable
	Guaranteed
)

// Role is a container's.
type Role uint8

// The roles.
const (
	App Role = iota
	Init
	Ephemeral
)

// Container is one of a pod's, with its status.
type Container struct {
	Name, Image string
	Role        Role
	Restarts    int
	// State is waiting, running, terminated, or empty without a status.
	State, Reason string
	// ExitCode is nil unless it has terminated.
	ExitCode *int32
}

// Load is where a node stands against a strategy's marks.
type Load uint8

// The loads.
const (
	Under Load = iota
	Between
	Over
)
