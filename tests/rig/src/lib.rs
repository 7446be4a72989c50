//! What the tests and the benchmark stand on: a real control plane on loopback, generated
//! clusters, and stand-ins for the kubelet and for faults.

pub mod control_plane;
pub mod kubelet;
pub mod process;
pub mod proxy;
pub mod real_nodes;
pub mod registry;
pub mod scripted;
pub mod server;

use std::{
    net::TcpListener,
    sync::atomic::{AtomicU16, Ordering},
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
pub use reseat_generator as generate;

/// Polls until `probe` gives a value. The limit only ends a test that would otherwise hang.
pub fn wait_within<T>(
    limit: Duration,
    what: &str,
    mut probe: impl FnMut() -> Option<T>,
) -> Result<T> {
    let deadline = Instant::now() + limit;
    while Instant::now() < deadline {
        if let Some(value) = probe() {
            return Ok(value);
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    bail!("gave up waiting for {what}")
}

/// As [`wait_within`], for a condition.
pub fn wait(what: &str, mut probe: impl FnMut() -> bool) -> Result<()> {
    wait_within(Duration::from_secs(120), what, || probe().then_some(()))
}

/// A free loopback port below the ephemeral range, so that no connection takes it meanwhile.
pub fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    loop {
        let port = 12_000
            + ((std::process::id() % 40) as u16 * 500 + NEXT.fetch_add(1, Ordering::Relaxed))
                % 20_000;
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}

/// A self-signed certificate for 127.0.0.1 and localhost, and its key, as PEM.
pub fn certificate() -> Result<(String, String)> {
    let pair =
        rcgen::generate_simple_self_signed(["127.0.0.1".to_owned(), "localhost".to_owned()])?;
    Ok((pair.cert.pem(), pair.signing_key.serialize_pem()))
}

/// A client for the rig's own servers, all of which are on loopback with self-signed certificates.
pub fn client() -> Result<reqwest::blocking::Client> {
    Ok(reqwest::blocking::Client::builder()
        .no_proxy()
        .tls_danger_accept_invalid_certs(true)
        .tls_info(true)
        .timeout(Duration::from_secs(600))
        .build()?)
}
