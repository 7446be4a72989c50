package reseat

import (
	hostEvictions "reseat.dev/reseat/internal/bindings/reseat_plugin_evictions"
)

// Verdict is the gate's answer to a proposal.
type Verdict uint8

// What to do next.
const (
	// Accepted means that the pod is in the plan.
	Accepted Verdict = iota
	// SkipPod means that another pod may do.
	SkipPod
	// SkipNode means no more from this pod's node.
	SkipNode
	// Stop means no more in this cycle.
	Stop
)

// Plan takes a strategy's proposals to the gate.
type Plan struct{ isFull bool }

func (plan *Plan) propose(send func() hostEvictions.Verdict) Verdict {
	if plan.isFull {
		return Stop
	}
	verdict := Verdict(send())
	plan.isFull = verdict == Stop
	return verdict
}

// Renew says that the pod should be replaced, wherever the new one lands.
func (plan *Plan) Renew(pod Pod, reason string) Verdict {
	return plan.propose(func() uint8 { return hostEvictions.Propose(pod.id, reason) })
}

// MoveAway says that it should leave its node.
func (plan *Plan) MoveAway(pod Pod, reason string) Verdict {
	return plan.propose(func() uint8 { return hostEvictions.ProposeLeave(pod.id, reason) })
}

// MoveTo says that it should go to one of these nodes. Under `nodeFit`, one of them must fit.
func (plan *Plan) MoveTo(pod Pod, targets Nodes, reason string) Verdict {
	return plan.propose(func() uint8 { return hostEvictions.ProposeMove(pod.id, targets.ids(), false, reason) })
}

// MoveIfFits is the same, and never without room.
func (plan *Plan) MoveIfFits(pod Pod, targets Nodes, reason string) Verdict {
	return plan.propose(func() uint8 { return hostEvictions.ProposeMove(pod.id, targets.ids(), true, reason) })
}

// MoveReopening is the same, to a node that reseat may have emptied.
func (plan *Plan) MoveReopening(pod Pod, target Node, reason string) Verdict {
	return plan.propose(func() uint8 { return hostEvictions.ProposeReopening(pod.id, target.id, reason) })
}

// IsFull says whether a limit allows no more in this cycle.
func (plan *Plan) IsFull() bool { return plan.isFull }

// ChecksFit says whether each proposal must fit somewhere.
func (*Plan) ChecksFit() bool { return hostEvictions.ChecksFit() }

// Departure is one pod of the plan so far.
type Departure struct {
	Pod    Pod
	Origin Node
	// IsOwn says whether it counts against this strategy's limits.
	IsOwn bool
}

// Departures are the plan so far.
func (*Plan) Departures() []Departure {
	planned := hostEvictions.Planned()
	pods := Pods{each(planned, func(d hostEvictions.Departure) uint32 { return d.Pod })}
	departures := make([]Departure, len(planned))
	for i, pod := range pods.Slice() {
		departures[i] = Departure{pod, Node{planned[i].Origin}, planned[i].IsOwn}
	}
	return departures
}

// Evictable are those that no protection keeps, and that are not planned. It is for strategies.
func (all Pods) Evictable() Pods { return Pods{hostEvictions.Evictable(all.ids)} }

// Movable are those that pass the last checks, such as fit. It is for strategies.
func (all Pods) Movable() Pods { return Pods{hostEvictions.Movable(all.ids)} }

// CheapestFirst orders them by priority, and then QoS. It is for strategies.
func (all Pods) CheapestFirst() Pods { return Pods{hostEvictions.CheapestFirst(all.ids)} }
