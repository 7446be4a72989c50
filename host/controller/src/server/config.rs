//! How the HTTPS port is set up.

use std::{net::SocketAddr, path::PathBuf};

use reseat_engine::policy::operator::TlsProfile;

/// How the HTTPS port is set up.
#[derive(Clone, Debug)]
pub struct ServerConfig {
    /// Where to listen.
    pub address: SocketAddr,
    /// Sets SO_REUSEPORT.
    pub shares_port: bool,
    /// False leaves only the probes.
    pub serves_metrics: bool,
    /// False leaves only HTTP/1.1.
    pub serves_http2: bool,
    /// On one connection.
    pub http2_max_streams: u32,
    /// For a client that asks for no other. `None` for a self-signed one.
    pub default_certificate: Option<CertificateFiles>,
    /// Chosen by the name that a client asks for.
    pub named_certificates: Vec<CertificateFiles>,
    /// What is set here wins over a KubeDescheduler's.
    pub profile: TlsProfile,
    /// The key exchanges to allow, by their IANA numbers. Empty for all.
    pub curves: Vec<u16>,
}

/// A certificate and its key, which are read again when they change.
#[derive(Clone, Debug)]
pub struct CertificateFiles {
    /// The chain, in PEM.
    pub certificate: PathBuf,
    /// In PEM.
    pub key: PathBuf,
    /// In lower case. If empty, it serves the names that are in the certificate.
    pub names: Vec<String>,
}
