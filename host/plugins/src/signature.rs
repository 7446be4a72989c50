//! cosign's signatures by a key. No transparency log is asked.

use std::fs;

use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::signature::{self, ParsedPublicKey, VerificationAlgorithm};
use ed25519_dalek::VerifyingKey;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha512};
use sigstore_types::{DerPublicKey, SignatureBytes, SignatureContent, Statement};

/// As for cosign, a key whose name starts so is in an environment variable.
pub(crate) const IN_ENVIRONMENT: &str = "env://";
/// Tells a signature from an attestation, which may well say that a component is bad.
const SIGNING_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";

/// What cosign signs with, for the keys that it makes or imports.
const ALGORITHMS: [&dyn VerificationAlgorithm; 5] = [
    &signature::ECDSA_P256_SHA256_ASN1,
    &signature::ECDSA_P384_SHA384_ASN1,
    &signature::ECDSA_P521_SHA512_ASN1,
    &signature::RSA_PKCS1_2048_8192_SHA256,
    &signature::ED25519,
];

struct Key {
    parsed: ParsedPublicKey,
    /// cosign's default for such a key is Ed25519ph, which aws-lc-rs does not verify.
    ed25519: Option<VerifyingKey>,
}

impl Key {
    fn new(der: &DerPublicKey) -> Result<Self> {
        let parse = |algorithm: &'static dyn VerificationAlgorithm| {
            ParsedPublicKey::new(algorithm, der.as_bytes()).ok()
        };
        let point = parse(&signature::ED25519).and(der.as_bytes().last_chunk());
        Ok(Self {
            parsed: (ALGORITHMS.into_iter().find_map(parse))
                .context("expected an ECDSA, RSA or Ed25519 key")?,
            ed25519: point.map(VerifyingKey::from_bytes).transpose()?,
        })
    }

    fn verify(&self, message: impl AsRef<[u8]>, signature: &SignatureBytes) -> Result<()> {
        let (message, signature) = (message.as_ref(), signature.as_bytes());
        let is_of_the_hash = |key: &VerifyingKey| {
            ed25519_dalek::Signature::from_slice(signature).is_ok_and(|signature| {
                let hash = Sha512::new_with_prefix(message);
                key.verify_prehashed_strict(hash, None, &signature).is_ok()
            })
        };
        ensure!(
            self.parsed.verify_sig(message, signature).is_ok()
                || self.ed25519.as_ref().is_some_and(is_of_the_hash),
            "it is by another key"
        );
        Ok(())
    }
}

/// One signature as cosign stores it. Nothing about it has been checked.
#[derive(Serialize, Deserialize)]
pub(crate) enum Signature {
    /// The JSON of a Sigstore bundle, since cosign 3.
    Bundle(String),
    /// Before that: a document that names a manifest, and its signature in base64.
    OfClaim { claim: String, signature: String },
    /// Before that: in base64, of a file's bytes.
    OfFile(String),
}

/// All that is read of a Sigstore bundle. The rest is about logs and certificates.
#[derive(Deserialize)]
struct Bundle {
    #[serde(flatten)]
    content: SignatureContent,
}

/// What a signature has to cover.
#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    File(&'a [u8]),
    /// By its digest.
    Manifest(&'a str),
}

impl Signature {
    /// Whatever `cosign sign-blob` wrote.
    pub fn of_file(text: &str) -> Self {
        match serde_json::from_str::<Value>(text) {
            Ok(json) => match json["base64Signature"].as_str() {
                Some(signature) => Self::OfFile(signature.into()),
                None => Self::Bundle(text.into()),
            },
            Err(_) => Self::OfFile(text.trim().into()),
        }
    }

    fn check(&self, key: &Key, subject: Subject<'_>) -> Result<()> {
        match (self, subject) {
            (Self::OfFile(signature), Subject::File(bytes)) => {
                key.verify(bytes, &SignatureBytes::from_base64(signature)?)?
            }
            (Self::OfClaim { claim, signature }, Subject::Manifest(digest)) => {
                key.verify(claim, &SignatureBytes::from_base64(signature)?)?;
                let claim: Value = serde_json::from_str(claim)?;
                ensure!(
                    claim["critical"]["image"]["docker-manifest-digest"] == digest,
                    "it is of another manifest"
                );
            }
            (Self::Bundle(json), _) => {
                match (serde_json::from_str::<Bundle>(json)?.content, subject) {
                    (SignatureContent::MessageSignature(signed), Subject::File(bytes)) => {
                        key.verify(bytes, &signed.signature)?
                    }
                    (SignatureContent::DsseEnvelope(envelope), Subject::Manifest(digest)) => {
                        key.verify(envelope.pae(), &envelope.signature.sig)?;
                        let statement: Statement =
                            serde_json::from_slice(envelope.payload.as_bytes())?;
                        let hash = sigstore_types::Sha256Hash::from_hex(
                            digest.trim_start_matches("sha256:"),
                        )?;
                        ensure!(
                            statement.predicate_type == SIGNING_PREDICATE,
                            "it is an attestation"
                        );
                        ensure!(statement.matches_sha256(&hash), "it is of another manifest");
                    }
                    _ => bail!("it is of another kind of thing"),
                }
            }
            _ => bail!("it is of another kind of thing"),
        }
        Ok(())
    }
}

/// The keys whose signatures count. With none, nothing need be signed.
#[derive(Default)]
pub struct Keys(Vec<(String, Key)>);

impl Keys {
    /// Each name is a PEM file, or `env://VARIABLE`.
    pub fn read(names: &[String]) -> Result<Self> {
        let read = |name: &String| {
            let pem = match name.strip_prefix(IN_ENVIRONMENT) {
                Some(variable) => std::env::var(variable)?,
                None => fs::read_to_string(name)?,
            };
            let der = DerPublicKey::from_pem(&pem)
                .context("expected a public key, such as cosign.pub")?;
            anyhow::Ok((name.clone(), Key::new(&der)?))
        };
        let keys = names
            .iter()
            .map(|name| read(name).with_context(|| format!("cannot read --plugin-key {name}")));
        keys.collect::<Result<_>>().map(Self)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The name of a key that has signed the subject, whose digest is `digest`.
    pub(crate) fn signer(
        &self,
        signatures: &[Signature],
        subject: Subject<'_>,
        digest: &str,
    ) -> Result<&str> {
        let names = Vec::from_iter(self.0.iter().map(|(name, _)| name.as_str())).join(" or ");
        let fix = match subject {
            Subject::File(_) => {
                "`cosign sign-blob --key KEY --bundle FILE.sigstore.json FILE` puts one beside it"
            }
            Subject::Manifest(_) => "`cosign sign --key KEY` adds one",
        };
        ensure!(
            !signatures.is_empty(),
            "{digest} has no signature, and needs one by {names}; {fix}"
        );
        let has_signed = |key| {
            signatures
                .iter()
                .any(|signature| signature.check(key, subject).is_ok())
        };
        let signer = self.0.iter().find(|(_, key)| has_signed(key));
        Ok(&signer
            .with_context(|| {
                format!(
                    "no signature by {names} covers {digest}: it has another signer, or has changed"
                )
            })?
            .0)
    }
}
