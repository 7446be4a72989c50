// A strategy's way to the gate.

import { evictions, groups } from "./host";
import { allNodes, idsOf, type Node, type Pod, Pods } from "./objects";

/** The gate does not admit a move or a group. */
export class Refused extends Error {
  /** As in a plan, such as `WorkloadCap`. */
  override readonly cause: string;
  readonly detail: string;

  constructor({ cause, detail }: groups.Refusal) {
    super(`${cause}: ${detail}`);
    this.cause = cause;
    this.detail = detail;
  }
}

function admitted<T>(ask: () => T): T {
  try {
    return ask();
  } catch (error) {
    const refusal = (error as { payload?: groups.Refusal }).payload;
    throw refusal ? new Refused(refusal) : error;
  }
}

/** A set of moves that the gate admits whole or not at all. */
export class Group {
  /** Adds a move and says where the replacement is expected, or throws `Refused`. */
  moveTo(pod: Pod, targets: Iterable<Node>, reason: string): Node | null {
    const node = admitted(() => groups.place(pod.id, idsOf(targets), reason));
    return node === null ? null : allNodes()[node];
  }

  /** Lets further moves wait for the earlier ones, where a budget or a cap would refuse them. */
  inTurns(): void {
    groups.takeTurns();
  }

  /** Undoes the last move, if there is one. */
  takeBack(): boolean {
    return groups.takeBack();
  }
}

function whole(aim: groups.Aim, fill: (group: Group) => void): Refused | null {
  try {
    admitted(() => groups.begin(aim));
    try {
      fill(new Group());
    } catch (error) {
      groups.abandon();
      throw error;
    }
    admitted(groups.commit);
    return null;
  } catch (error) {
    if (error instanceof Refused) {
      return error;
    }
    throw error;
  }
}

/** Takes proposals to the gate. Each returns its verdict at once. */
export class Plan {
  #isFull = false;

  /** Whether a limit allows no more in this cycle. */
  get isFull(): boolean {
    return this.#isFull;
  }

  get checksFit(): boolean {
    return evictions.checksFit();
  }

  #propose(send: () => evictions.Verdict): evictions.Verdict {
    const verdict = this.#isFull ? "stop" : send();
    this.#isFull = verdict === "stop";
    return verdict;
  }

  /** The pod should be replaced, wherever the new one lands. */
  renew(pod: Pod, reason: string): evictions.Verdict {
    return this.#propose(() => evictions.propose(pod.id, reason));
  }

  /** It should leave its node. */
  moveAway(pod: Pod, reason: string): evictions.Verdict {
    return this.#propose(() => evictions.proposeLeave(pod.id, reason));
  }

  /** It should go to one of these nodes. Under `nodeFit`, one of them must fit. */
  moveTo(pod: Pod, targets: Iterable<Node>, reason: string): evictions.Verdict {
    return this.#propose(() => evictions.proposeMove(pod.id, idsOf(targets), false, reason));
  }

  /** The same, and never without room. */
  moveIfFits(pod: Pod, targets: Iterable<Node>, reason: string): evictions.Verdict {
    return this.#propose(() => evictions.proposeMove(pod.id, idsOf(targets), true, reason));
  }

  /** The same, to a node that reseat may have emptied. */
  moveReopening(pod: Pod, target: Node, reason: string): evictions.Verdict {
    return this.#propose(() => evictions.proposeReopening(pod.id, target.id, reason));
  }

  /** Keeps all the moves that `fill` adds and returns null, or keeps none and returns why. */
  together(fill: (group: Group) => void): Refused | null {
    return whole({ tag: "together" }, fill);
  }

  /** The same for moving all of a node's holders. */
  emptyNode(node: Node, fill: (group: Group) => void, price?: number): Refused | null {
    return whole({ tag: "empty-node", val: { node: node.id, price: price ?? null } }, fill);
  }

  /** The same for opening a place on a node for a Pending pod. */
  makeRoom(pending: Pod, node: Node, fill: (group: Group) => void): Refused | null {
    return whole({ tag: "room-for", val: { pod: pending.id, node: node.id } }, fill);
  }

  /** Takes back this run's last group, and every proposal since. */
  revokeLastGroup(): boolean {
    this.#isFull = false;
    return groups.revoke();
  }

  /** Those that no protection keeps, and that are not planned. */
  evictable(pods: Pods): Pods {
    return new Pods(evictions.evictable(pods.ids));
  }

  /** Those that pass the last checks, such as fit. */
  movable(pods: Pods): Pods {
    return new Pods(evictions.movable(pods.ids));
  }

  cheapestFirst(pods: Pods): Pods {
    return new Pods(evictions.cheapestFirst(pods.ids));
  }

  /** For each, what would refuse it now, whatever its fit. */
  guards(pods: Pods): (groups.Refusal | null)[] {
    return groups.guards(pods.ids);
  }

  /** Why this run's last proposal of the pod was refused. */
  refusal(pod: Pod): groups.Refusal | null {
    return groups.lastRefusal(pod.id);
  }

  /** The plan so far. One that is its own counts against this strategy's limits. */
  departures(): { pod: Pod; origin: Node; isOwn: boolean }[] {
    const planned = evictions.planned();
    const pods = new Pods(planned.map(({ pod }) => pod));
    return Array.from(pods, (pod, at) => ({ pod, origin: allNodes()[planned[at].origin], isOwn: planned[at].isOwn }));
  }
}
