//! `reseat snapshot`: writes the cluster as it is listed, one object on each line.

use std::{io, sync::Arc};

use anyhow::Result;
use reseat_cluster::capture::Capture;
use reseat_engine::{object::needs::Needs, policy::Policy};

use crate::{
    args::SnapshotArgs, attachment::Attachment, exit::Exit, files, input, output::EscapedJson,
};

pub async fn snapshot(args: SnapshotArgs) -> Result<Exit> {
    let policy = match &args.policy {
        Some(path) => Some(
            files::load_policy(&args.plugins.loader(Some(args.cluster.connection()))?, path)
                .await?
                .policy,
        ),
        None => None,
    };
    match write(&args, policy.as_deref()).await {
        // The reader has seen enough.
        Err(error)
            if error
                .downcast_ref::<io::Error>()
                .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            Ok(Exit::Done)
        }
        result => result.map(|()| Exit::Done),
    }
}

async fn write(args: &SnapshotArgs, policy: Option<&Policy>) -> Result<()> {
    // Without a policy, it may well be for advice.
    let of_the_moment = Needs {
        expected_usage: true,
        ..Needs::default()
    };
    let needs = policy.map_or(of_the_moment, |policy| policy.needs.clone());
    let attachment = Attachment::find(&args.cluster, None).await?;
    let bar = input::progress("reading the cluster: {human_pos} objects");
    let capture = Capture {
        api: &attachment.api,
        policy,
        header: input::header(&attachment, &needs),
        planned_on: None,
    };
    let out = EscapedJson(io::BufWriter::new(io::stdout()));
    capture.write(out, Arc::new(move || bar.inc(1))).await
}
