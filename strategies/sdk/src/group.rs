//! Moves that the gate admits whole or not at all.

use crate::{
    Node, Nodes, Plan, Pod,
    host::groups::{self, Aim, Emptying, Room},
};

/// Why the gate has refused a pod or a group.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    /// As in the plan, such as `WorkloadCap`. Later hosts may have more.
    pub cause: String,
    /// The figures behind it.
    pub detail: String,
}

impl From<groups::Refusal> for Refusal {
    fn from(groups::Refusal { cause, detail }: groups::Refusal) -> Self {
        Self { cause, detail }
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", self.detail, self.cause)
    }
}

impl std::error::Error for Refusal {}

/// An open group. Dropping it without [`commit`](Self::commit) takes all of its moves back.
#[must_use]
pub struct MoveGroup<'a> {
    _plan: &'a mut Plan,
    is_open: bool,
}

impl Plan {
    /// Begins a group whose moves must all be made, or none.
    pub fn together(&mut self) -> Result<MoveGroup<'_>, Refusal> {
        self.begin(Aim::Together)
    }

    /// Begins a group that must move all of [`Node::holders`]. The node is then tainted, so that an
    /// autoscaler can remove it. `price` is for the plan's headline.
    pub fn empty_node(&mut self, node: Node, price: Option<f64>) -> Result<MoveGroup<'_>, Refusal> {
        self.begin(Aim::EmptyNode(Emptying {
            node: node.0,
            price,
        }))
    }

    /// Begins a group after which the Pending pod must fit the node. The room is held for it.
    pub fn make_room(&mut self, pending: Pod, node: Node) -> Result<MoveGroup<'_>, Refusal> {
        self.begin(Aim::RoomFor(Room {
            pod: pending.0.id,
            node: node.0,
        }))
    }

    fn begin(&mut self, aim: Aim) -> Result<MoveGroup<'_>, Refusal> {
        groups::begin(aim)?;
        Ok(MoveGroup {
            _plan: self,
            is_open: true,
        })
    }

    /// Takes back this run's last committed group, and every proposal since. False if there is none.
    pub fn revoke_last_group(&mut self) -> bool {
        *self = Self::default();
        groups::revoke()
    }

    /// Why this run's last proposal of the pod was refused, if it was.
    pub fn refusal(&self, pod: Pod) -> Option<Refusal> {
        groups::last_refusal(pod.0.id).map(Refusal::from)
    }
}

impl MoveGroup<'_> {
    /// Adds a move to one of `targets`, and says which. All that is read afterwards sees the pod there.
    /// A refusal leaves the group open. The node is `None` for a pod that nothing replaces.
    pub fn move_to(
        &mut self,
        pod: Pod,
        targets: &Nodes,
        reason: impl AsRef<str>,
    ) -> Result<Option<Node>, Refusal> {
        Ok(groups::place(pod.0.id, &targets.0, reason.as_ref())?.map(Node))
    }

    /// Lets further moves wait for the replacements of earlier ones, where a budget or a cap does not let them go together.
    pub fn in_turns(self) -> Self {
        groups::take_turns();
        self
    }

    /// Takes back the last move. False if there is none.
    pub fn take_back(&mut self) -> bool {
        groups::take_back()
    }

    /// Puts the group in the plan, if its moves reach its aim.
    pub fn commit(mut self) -> Result<(), Refusal> {
        self.is_open = false;
        Ok(groups::commit()?)
    }
}

impl Drop for MoveGroup<'_> {
    fn drop(&mut self) {
        if self.is_open {
            groups::abandon();
        }
    }
}
