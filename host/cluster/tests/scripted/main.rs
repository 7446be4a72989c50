//! The cache, the lease and the journal against a scripted API server, with the clock paused.
#![cfg(test)]

mod cache;
mod lease;
mod list;
mod state;

use std::time::Duration;

use reseat_cluster::{Api, Connection};
use reseat_rig::scripted::ScriptedApi;

fn connect(server: &ScriptedApi) -> Api {
    Api::with_client(server.client(), &Connection::default())
}

async fn pass(seconds: f64) {
    tokio::time::sleep(Duration::from_secs_f64(seconds)).await;
}
