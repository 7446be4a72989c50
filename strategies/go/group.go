package reseat

import (
	hostGroups "reseat.dev/reseat/internal/bindings/reseat_plugin_groups"
	wit "reseat.dev/reseat/internal/types"
)

// Refusal is the error of a move or a group that the gate does not admit.
type Refusal struct {
	// Cause is as in a plan, such as WorkloadCap.
	Cause, Detail string
}

func (r Refusal) Error() string { return r.Cause + ": " + r.Detail }

func refusal(maybe wit.Option[hostGroups.Refusal]) error {
	if found, ok := maybe.Get(); ok {
		return Refusal(found)
	}
	return nil
}

func refused[T any](result wit.Result[T, hostGroups.Refusal]) error {
	return refusal(option(result.Err(), result.Tag() == wit.ResultErr))
}

// Group is a set of moves that the gate admits whole or not at all.
type Group struct{}

// whole keeps the group if fill returns no error and the aim is reached.
func whole(aim hostGroups.Aim, fill func(Group) error) error {
	if err := refused(hostGroups.Begin(aim)); err != nil {
		return err
	}
	if err := fill(Group{}); err != nil {
		hostGroups.Abandon()
		return err
	}
	return refused(hostGroups.Commit())
}

// Together admits all the moves that fill adds, or none if it or the gate gives an error.
func (*Plan) Together(fill func(Group) error) error { return whole(hostGroups.MakeAimTogether(), fill) }

// EmptyNode is the same for moving all of a node's holders. The price may be zero.
func (*Plan) EmptyNode(node Node, price float64, fill func(Group) error) error {
	return whole(hostGroups.MakeAimEmptyNode(hostGroups.Emptying{Node: node.id, Price: option(price, price > 0)}), fill)
}

// MakeRoom is the same for opening a place on a node for a Pending pod.
func (*Plan) MakeRoom(pending Pod, node Node, fill func(Group) error) error {
	return whole(hostGroups.MakeAimRoomFor(hostGroups.Room{Pod: pending.id, Node: node.id}), fill)
}

// RevokeLastGroup takes back this run's last group, and every proposal since.
func (plan *Plan) RevokeLastGroup() bool {
	plan.isFull = false
	return hostGroups.Revoke()
}

// Refusal is why this run's last proposal of the pod was refused, or nil.
func (*Plan) Refusal(pod Pod) error { return refusal(hostGroups.LastRefusal(pod.id)) }

// MoveTo adds a move to one of targets, and says where the replacement is expected. That is nil
// for a pod that has none.
func (Group) MoveTo(pod Pod, targets Nodes, reason string) (*Node, error) {
	placed := hostGroups.Place(pod.id, targets.ids(), reason)
	if id, ok := placed.Ok().Get(); ok {
		return &Node{id}, nil
	}
	return nil, refused(placed)
}

// InTurns lets further moves wait for the earlier ones, where a budget or a cap would refuse them.
func (Group) InTurns() { hostGroups.TakeTurns() }

// TakeBack undoes the last move, and says whether there was one.
func (Group) TakeBack() bool { return hostGroups.TakeBack() }

// Guards is, for each, the [Refusal] that it would get now whatever its fit, or nil.
func (all Pods) Guards() []error { return each(hostGroups.Guards(all.ids), refusal) }
