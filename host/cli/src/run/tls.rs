//! The server's TLS settings and certificates. A setting that cannot be met is refused, never weakened.

use std::{
    fs,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::{Context, Result, bail, ensure};
use rustls::{
    ServerConfig, SignatureAlgorithm, SupportedCipherSuite,
    crypto::{CryptoProvider, aws_lc_rs},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
    server::{ClientHello, ParsedCertificate, ResolvesServerCert},
    sign::CertifiedKey,
    version::{TLS12, TLS13},
};

use super::flags::ServingFlags;

/// Go's suites that rustls leaves out as weak. Allowing one is no error; it is just never chosen.
const WEAK_SUITE_PARTS: [&str; 4] = ["TLS_RSA_WITH_", "_CBC_SHA", "_RC4_", "_3DES_"];

/// A minimum version and cipher suites.
pub type Profile = (Option<String>, Vec<String>);

/// A certificate and its key, as PEM.
type Pair = (Vec<u8>, Vec<u8>);

pub struct Tls {
    flags: ServingFlags,
    /// Certificate, key, and the names that it serves. Without a default pair, a self-signed one comes first.
    files: Vec<(PathBuf, PathBuf, Vec<String>)>,
    self_signed: Option<Pair>,
    current: Mutex<Current>,
}

struct Current {
    profile: Profile,
    /// What the files held when last read, whether or not that loaded.
    seen: Vec<Pair>,
    config: Arc<ServerConfig>,
}

impl Tls {
    pub fn new(flags: &ServingFlags) -> Result<Self> {
        let in_folder = (flags.cert_dir.join("apiserver.crt"), flags.cert_dir.join("apiserver.key"));
        let default = flags
            .tls_cert_file
            .clone()
            .zip(flags.tls_private_key_file.clone())
            .or(in_folder.0.exists().then_some(in_folder));
        let profile = (flags.tls_min_version.clone(), flags.tls_cipher_suites.clone());
        let self_signed = if default.is_none() {
            Some(self_signed(&provider(&profile, &flags.tls_curve_preferences)?)?)
        } else {
            None
        };
        let mut files = Vec::from_iter(default.map(|(cert, key)| (cert, key, Vec::new())));
        for entry in &flags.tls_sni_cert_key {
            let (paths, names) = entry.split_once(':').unwrap_or((entry, ""));
            let (cert, key) = paths
                .split_once(',')
                .with_context(|| format!("--tls-sni-cert-key {entry:?} is not CERT,KEY[:NAME,...]"))?;
            files.push((
                cert.trim().into(),
                key.trim().into(),
                names.split(',').map(|name| name.trim().to_lowercase()).filter(|name| !name.is_empty()).collect(),
            ));
        }
        let seen = read(&files)?;
        let config = build(
            flags,
            &profile,
            self_signed.iter().map(|pair| (pair, &[][..])).chain(seen.iter().zip(files.iter().map(|file| &file.2[..]))),
        )?;
        Ok(Self { flags: flags.clone(), files, self_signed, current: Mutex::new(Current { profile, seen, config }) })
    }

    fn rebuild(&self, profile: &Profile, pairs: &[Pair]) -> Result<Arc<ServerConfig>> {
        let named = pairs.iter().zip(self.files.iter().map(|file| &file.2[..]));
        build(&self.flags, profile, self.self_signed.iter().map(|pair| (pair, &[][..])).chain(named))
    }

    /// For a new connection. A rotated pair that does not load, perhaps half written, leaves the last one in use.
    pub fn config(&self) -> Arc<ServerConfig> {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pairs) = read(&self.files).ok().filter(|pairs| *pairs != current.seen) {
            match self.rebuild(&current.profile, &pairs) {
                Ok(config) => {
                    tracing::info!("serving the rotated certificate");
                    current.config = config;
                }
                Err(error) => tracing::warn!("keeping the earlier certificate: {error:#}"),
            }
            current.seen = pairs;
        }
        current.config.clone()
    }

    /// Takes from a KubeDescheduler's `observedConfig` what the flags leave unset.
    pub fn adopt(&self, (version, suites): Profile) -> Result<()> {
        let flags = &self.flags;
        let profile = (
            flags.tls_min_version.clone().or(version),
            if flags.tls_cipher_suites.is_empty() { suites } else { flags.tls_cipher_suites.clone() },
        );
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if profile != current.profile {
            current.config = self.rebuild(&profile, &current.seen)?;
            current.profile = profile;
        }
        Ok(())
    }
}

fn read(files: &[(PathBuf, PathBuf, Vec<String>)]) -> Result<Vec<Pair>> {
    let read = |path: &PathBuf| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
    files.iter().map(|(cert, key, _)| Ok((read(cert)?, read(key)?))).collect()
}

fn is_tls13(suite: &SupportedCipherSuite) -> bool {
    suite.tls13().is_some()
}

fn provider((min_version, suites): &Profile, curves: &[u16]) -> Result<CryptoProvider> {
    let mut provider = aws_lc_rs::default_provider();
    let names = |suite: &SupportedCipherSuite, name: &str| {
        let own = format!("{:?}", suite.suite()).replace("TLS13_", "TLS_");
        // Go also knows the ChaCha suites without their hash.
        own == name || (own.contains("CHACHA") && own.strip_suffix("_SHA256") == Some(name))
    };
    let suites: Vec<_> = suites.iter().map(|name| name.trim()).filter(|name| !name.is_empty()).collect();
    for name in &suites {
        let is_known = provider.cipher_suites.iter().any(|suite| names(suite, name))
            || WEAK_SUITE_PARTS.iter().any(|part| name.contains(part));
        ensure!(is_known, "{name:?} is no cipher suite; use IANA names such as TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256");
    }
    let is_listed = |suite: &SupportedCipherSuite| suites.iter().any(|name| names(suite, name));
    // As in Go, a list without TLS 1.3 suites leaves those alone.
    let lists_tls13 = provider.cipher_suites.iter().any(|suite| is_tls13(suite) && is_listed(suite));
    provider.cipher_suites.retain(|suite| suites.is_empty() || is_listed(suite) || (is_tls13(suite) && !lists_tls13));
    match min_version.as_deref().unwrap_or_default() {
        "VersionTLS13" => provider.cipher_suites.retain(is_tls13),
        "" | "VersionTLS10" | "VersionTLS11" | "VersionTLS12" => {
            ensure!(
                lists_tls13 || !provider.cipher_suites.iter().all(is_tls13),
                "none of the cipher suites is supported; list one with ECDHE and GCM or CHACHA20"
            );
        }
        other => bail!("{other:?} is no TLS version; use VersionTLS12 or VersionTLS13"),
    }
    provider.kx_groups.retain(|group| curves.is_empty() || curves.contains(&group.name().into()));
    ensure!(!provider.kx_groups.is_empty(), "none of the curves {curves:?} is supported; use 23, 24, 29 or 4588");
    Ok(provider)
}

fn self_signed(provider: &CryptoProvider) -> Result<Pair> {
    let takes_ecdsa = |suite: &SupportedCipherSuite| suite.usable_for_signature_algorithm(SignatureAlgorithm::ECDSA);
    let mut older = provider.cipher_suites.iter().filter(|suite| !is_tls13(suite)).peekable();
    let algorithm = if older.peek().is_none() || older.any(takes_ecdsa) {
        &rcgen::PKCS_ECDSA_P256_SHA256
    } else {
        &rcgen::PKCS_RSA_SHA256
    };
    let key = rcgen::KeyPair::generate_for(algorithm)?;
    let certificate =
        rcgen::CertificateParams::new(["localhost".to_owned(), "127.0.0.1".to_owned()])?.self_signed(&key)?;
    Ok((certificate.pem().into(), key.serialize_pem().into()))
}

fn build<'a>(
    flags: &ServingFlags,
    profile: &Profile,
    pairs: impl Iterator<Item = (&'a Pair, &'a [String])>,
) -> Result<Arc<ServerConfig>> {
    let provider = Arc::new(provider(profile, &flags.tls_curve_preferences)?);
    let certificates = pairs.map(|((cert, key), names)| {
        let chain = CertificateDer::pem_slice_iter(cert)
            .collect::<Result<Vec<_>, _>>()
            .context("the certificate is not PEM")?;
        let key = PrivateKeyDer::from_pem_slice(key).context("the private key is not PEM")?;
        Ok((
            Arc::new(
                CertifiedKey::from_der(chain, key, &provider).context("the certificate and key do not form a pair")?,
            ),
            names.to_vec(),
        ))
    });
    let resolver = Arc::new(ByName(certificates.collect::<Result<_>>()?));
    let versions: &[_] = if provider.cipher_suites.iter().all(is_tls13) { &[&TLS13] } else { &[&TLS13, &TLS12] };
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_protocol_versions(versions)?
        .with_no_client_auth()
        .with_cert_resolver(resolver);
    config.alpn_protocols =
        flags.serves_http2().then_some("h2").into_iter().chain(["http/1.1"]).map(Vec::from).collect();
    Ok(Arc::new(config))
}

impl ServingFlags {
    pub fn serves_http2(&self) -> bool {
        self.enable_http2 && !self.disable_http2_serving
    }
}

/// The first certificate is the default. The others serve their listed names, else their own.
#[derive(Debug)]
struct ByName(Vec<(Arc<CertifiedKey>, Vec<String>)>);

impl ResolvesServerCert for ByName {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let asked = hello.server_name().unwrap_or_default();
        let wildcard = asked.split_once('.').map(|(_, parent)| format!("*.{parent}"));
        let is_own = |key: &CertifiedKey| {
            let certificate = ParsedCertificate::try_from(key.cert.first()?).ok()?;
            rustls::client::verify_server_name(&certificate, &ServerName::try_from(asked).ok()?).ok()
        };
        let mut others = self.0.iter().skip(1);
        let listed =
            others.clone().find(|(_, names)| names.iter().any(|name| name == asked || Some(name) == wildcard.as_ref()));
        listed
            .or_else(|| others.find(|(key, names)| names.is_empty() && is_own(key).is_some()))
            .or(self.0.first())
            .map(|(key, _)| key.clone())
    }
}
