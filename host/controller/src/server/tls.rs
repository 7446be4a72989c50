//! The server's TLS settings and certificates. A setting that cannot be met is refused, never weakened.

use std::{fs, net::IpAddr, path::PathBuf, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use reseat_cluster::webhook::Certificate;
use reseat_engine::policy::operator::TlsProfile;
use rustls::{
    SignatureAlgorithm, SupportedCipherSuite,
    crypto::{CryptoProvider, aws_lc_rs},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
    server::{ClientHello, ParsedCertificate, ResolvesServerCert},
    sign::CertifiedKey,
    version::{TLS12, TLS13},
};

use super::{CertificateFiles, ServerConfig};

/// Go's suites that rustls leaves out as weak. Allowing one is no error; it is just never chosen.
const WEAK_SUITE_PARTS: [&str; 4] = ["TLS_RSA_WITH_", "_CBC_SHA", "_RC4_", "_3DES_"];

/// A certificate and its key, as PEM.
type Pair = (Vec<u8>, Vec<u8>);

/// The server's side of TLS, which follows its certificate files.
pub struct Tls {
    settings: ServerConfig,
    /// The default one first, unless that is self-signed.
    files: Vec<CertificateFiles>,
    self_signed: Option<Pair>,
    current: Mutex<Current>,
}

struct Current {
    profile: TlsProfile,
    /// What the files held when last read, whether or not that loaded.
    seen: Vec<Pair>,
    /// With the host that it is for.
    webhook: Option<(Pair, String)>,
    config: Arc<rustls::ServerConfig>,
}

impl Tls {
    /// Fails if a file cannot be read or a setting cannot be met.
    pub fn new(settings: &ServerConfig) -> Result<Self> {
        let profile = settings.profile.clone();
        let self_signed = match settings.default_certificate {
            Some(_) => None,
            None => Some(self_signed(
                &provider(&profile, &settings.curves)?,
                &["localhost", "127.0.0.1"],
            )?),
        };
        let files = Vec::from_iter(
            settings
                .default_certificate
                .iter()
                .chain(&settings.named_certificates)
                .cloned(),
        );
        let seen = read(&files)?;
        let config = build(
            settings,
            &profile,
            named(self_signed.as_ref(), &seen, &files),
        )?;
        Ok(Self {
            settings: settings.clone(),
            files,
            self_signed,
            current: Mutex::new(Current {
                profile,
                seen,
                webhook: None,
                config,
            }),
        })
    }

    fn rebuild(
        &self,
        profile: &TlsProfile,
        pairs: &[Pair],
        webhook: Option<&(Pair, String)>,
    ) -> Result<Arc<rustls::ServerConfig>> {
        let mut all: Vec<_> = named(self.self_signed.as_ref(), pairs, &self.files).collect();
        if let Some((pair, host)) = webhook {
            // A client sends no name for an IP address, so only the default certificate can serve one.
            let at = usize::from(host.parse::<IpAddr>().is_err());
            all.insert(at, (pair, std::slice::from_ref(host)));
        }
        build(&self.settings, profile, all.into_iter())
    }

    /// A new self-signed certificate that the server's suites can use.
    pub(crate) fn certificate_for(&self, host: &str) -> Result<Certificate> {
        let profile = self.current.lock().profile.clone();
        let (public, private) = self_signed(&provider(&profile, &self.settings.curves)?, &[host])?;
        Ok(Certificate { public, private })
    }

    /// Answers the API server with this certificate from now on.
    pub(crate) fn serve_webhook(&self, host: &str, certificate: &Certificate) -> Result<()> {
        let webhook = (
            (certificate.public.clone(), certificate.private.clone()),
            host.to_owned(),
        );
        let mut current = self.current.lock();
        current.config = self.rebuild(&current.profile, &current.seen, Some(&webhook))?;
        current.webhook = Some(webhook);
        Ok(())
    }

    /// For a new connection. A rotated pair that does not load, perhaps half written, leaves the last one in use.
    pub(super) fn config(&self) -> Arc<rustls::ServerConfig> {
        let mut current = self.current.lock();
        if let Some(pairs) = read(&self.files)
            .ok()
            .filter(|pairs| *pairs != current.seen)
        {
            match self.rebuild(&current.profile, &pairs, current.webhook.as_ref()) {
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
    pub(crate) fn adopt(&self, observed: TlsProfile) -> Result<()> {
        let own = self.settings.profile.clone();
        let profile = TlsProfile {
            min_version: own.min_version.or(observed.min_version),
            cipher_suites: if own.cipher_suites.is_empty() {
                observed.cipher_suites
            } else {
                own.cipher_suites
            },
        };
        let mut current = self.current.lock();
        if profile != current.profile {
            current.config = self.rebuild(&profile, &current.seen, current.webhook.as_ref())?;
            current.profile = profile;
        }
        Ok(())
    }
}

/// Each pair with the names that it serves, the default one first.
fn named<'a>(
    self_signed: Option<&'a Pair>,
    pairs: &'a [Pair],
    files: &'a [CertificateFiles],
) -> impl Iterator<Item = (&'a Pair, &'a [String])> {
    let from_files = pairs.iter().zip(files.iter().map(|file| &file.names[..]));
    self_signed
        .map(|pair| (pair, &[][..]))
        .into_iter()
        .chain(from_files)
}

fn read(files: &[CertificateFiles]) -> Result<Vec<Pair>> {
    let read =
        |path: &PathBuf| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
    files
        .iter()
        .map(|file| Ok((read(&file.certificate)?, read(&file.key)?)))
        .collect()
}

fn is_tls13(suite: &SupportedCipherSuite) -> bool {
    suite.tls13().is_some()
}

fn provider(profile: &TlsProfile, curves: &[u16]) -> Result<CryptoProvider> {
    let mut provider = aws_lc_rs::default_provider();
    let names = |suite: &SupportedCipherSuite, name: &str| {
        let own = format!("{:?}", suite.suite()).replace("TLS13_", "TLS_");
        // Go also knows the ChaCha suites without their hash.
        own == name || (own.contains("CHACHA") && own.strip_suffix("_SHA256") == Some(name))
    };
    let suites: Vec<_> = profile
        .cipher_suites
        .iter()
        .map(|name| name.trim())
        .filter(|name| !name.is_empty())
        .collect();
    for name in &suites {
        let is_known = provider
            .cipher_suites
            .iter()
            .any(|suite| names(suite, name))
            || WEAK_SUITE_PARTS.iter().any(|part| name.contains(part));
        ensure!(
            is_known,
            "{name:?} is no cipher suite; use IANA names such as TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"
        );
    }
    let is_listed = |suite: &SupportedCipherSuite| suites.iter().any(|name| names(suite, name));
    // As in Go, a list without TLS 1.3 suites leaves those alone.
    let lists_tls13 = provider
        .cipher_suites
        .iter()
        .any(|suite| is_tls13(suite) && is_listed(suite));
    provider
        .cipher_suites
        .retain(|suite| suites.is_empty() || is_listed(suite) || (is_tls13(suite) && !lists_tls13));
    match profile.min_version.as_deref().unwrap_or_default() {
        "VersionTLS13" => provider.cipher_suites.retain(is_tls13),
        "" | "VersionTLS10" | "VersionTLS11" | "VersionTLS12" => {
            ensure!(
                lists_tls13 || !provider.cipher_suites.iter().all(is_tls13),
                "none of the cipher suites is supported; list one with ECDHE and GCM or CHACHA20"
            );
        }
        other => bail!("{other:?} is no TLS version; use VersionTLS12 or VersionTLS13"),
    }
    provider
        .kx_groups
        .retain(|group| curves.is_empty() || curves.contains(&group.name().into()));
    ensure!(
        !provider.kx_groups.is_empty(),
        "none of the curves {curves:?} is supported; use 23, 24, 29 or 4588"
    );
    Ok(provider)
}

fn self_signed(provider: &CryptoProvider, hosts: &[&str]) -> Result<Pair> {
    let takes_ecdsa = |suite: &SupportedCipherSuite| {
        suite.usable_for_signature_algorithm(SignatureAlgorithm::ECDSA)
    };
    let mut older = provider
        .cipher_suites
        .iter()
        .filter(|suite| !is_tls13(suite))
        .peekable();
    let algorithm = if older.peek().is_none() || older.any(takes_ecdsa) {
        &rcgen::PKCS_ECDSA_P256_SHA256
    } else {
        &rcgen::PKCS_RSA_SHA256
    };
    let key = rcgen::KeyPair::generate_for(algorithm)?;
    let certificate =
        rcgen::CertificateParams::new(Vec::from_iter(hosts.iter().map(|host| host.to_string())))?
            .self_signed(&key)?;
    Ok((certificate.pem().into(), key.serialize_pem().into()))
}

fn build<'a>(
    settings: &ServerConfig,
    profile: &TlsProfile,
    pairs: impl Iterator<Item = (&'a Pair, &'a [String])>,
) -> Result<Arc<rustls::ServerConfig>> {
    let provider = Arc::new(provider(profile, &settings.curves)?);
    let certificates = pairs.map(|((cert, key), names)| {
        let chain = CertificateDer::pem_slice_iter(cert)
            .collect::<Result<Vec<_>, _>>()
            .context("the certificate is not PEM")?;
        let key = PrivateKeyDer::from_pem_slice(key).context("the private key is not PEM")?;
        Ok((
            Arc::new(
                CertifiedKey::from_der(chain, key, &provider)
                    .context("the certificate and key do not form a pair")?,
            ),
            names.to_vec(),
        ))
    });
    let resolver = Arc::new(ByName(certificates.collect::<Result<_>>()?));
    let versions: &[_] = if provider.cipher_suites.iter().all(is_tls13) {
        &[&TLS13]
    } else {
        &[&TLS13, &TLS12]
    };
    let mut config = rustls::ServerConfig::builder_with_provider(provider)
        .with_protocol_versions(versions)?
        .with_no_client_auth()
        .with_cert_resolver(resolver);
    config.alpn_protocols = settings
        .serves_http2
        .then_some("h2")
        .into_iter()
        .chain(["http/1.1"])
        .map(Vec::from)
        .collect();
    Ok(Arc::new(config))
}

/// The first certificate is the default. The others serve their listed names, else their own.
#[derive(Debug)]
struct ByName(Vec<(Arc<CertifiedKey>, Vec<String>)>);

impl ResolvesServerCert for ByName {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let asked = hello.server_name().unwrap_or_default();
        let wildcard = asked
            .split_once('.')
            .map(|(_, parent)| format!("*.{parent}"));
        let is_own = |key: &CertifiedKey| {
            let certificate = ParsedCertificate::try_from(key.cert.first()?).ok()?;
            rustls::client::verify_server_name(&certificate, &ServerName::try_from(asked).ok()?)
                .ok()
        };
        let mut others = self.0.iter().skip(1);
        let listed = others.clone().find(|(_, names)| {
            names
                .iter()
                .any(|name| name == asked || Some(name) == wildcard.as_ref())
        });
        listed
            .or_else(|| others.find(|(key, names)| names.is_empty() && is_own(key).is_some()))
            .or(self.0.first())
            .map(|(key, _)| key.clone())
    }
}
