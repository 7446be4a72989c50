//! What `drain` and `move` tell on the way.

use std::io;

use reseat_controller::manual::Progress;

use super::line;

/// On stderr, so that stdout has only the result. With that closed there is nobody to tell.
pub fn tell(progress: Progress<'_>) {
    let text = match progress {
        Progress::Cordoned(node) => format!("node/{node} cordoned"),
        Progress::TakingOver => {
            "the instance does not answer, so this command makes the moves, without steering".into()
        }
        Progress::Asked(pod) if pod.is_surged() => {
            format!("{}: starting its replacement", pod.subject.key())
        }
        Progress::Asked(pod) => format!("{}: evicting", pod.subject.key()),
        Progress::Left(pod) => match pod.destination.as_ref().filter(|_| pod.is_surged()) {
            Some(node) => format!("{}: moved to {node}", pod.subject.key()),
            None => format!("{}: evicted", pod.subject.key()),
        },
        Progress::Failed(pod, why) => format!("{}: stays: {why}", pod.subject.key()),
    };
    let _ = line(&mut io::stderr(), text);
}
