//! TLS, with `sslmode` and `sslrootcert` meaning what they mean to psql.

use super::config::ConnectParameters;
use crate::db::DbFault;
use crate::error::{Kind, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme, server::ParsedCertificate};
use std::{path::Path, sync::Arc};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

pub fn configure(parameters: &ConnectParameters) -> Result<(SslMode, MakeRustlsConnect)> {
    let uses_system = parameters.get("sslrootcert") == Some("system");
    let mode = parameters.get("sslmode").unwrap_or(if uses_system { "verify-full" } else { "prefer" }).to_lowercase();
    if uses_system && mode != "verify-full" {
        return Err(
            Kind::Usage.error("sslrootcert=system needs sslmode=verify-full, as anyone can get such a certificate")
        );
    }
    let root_file = parameters.file("sslrootcert", ".postgresql/root.crt").filter(|_| !uses_system);
    let (ssl_mode, roots) = match (mode.as_str(), root_file) {
        ("disable", _) => (SslMode::Disable, None),
        ("allow" | "prefer", _) => (SslMode::Prefer, None),
        ("require", None) => (SslMode::Require, None),
        ("require" | "verify-ca" | "verify-full", Some(file)) => (SslMode::Require, Some(certificates(&file)?)),
        ("verify-ca" | "verify-full", None) => (SslMode::Require, Some(rustls_native_certs::load_native_certs().certs)),
        _ => return Err(Kind::Usage.error("sslmode must be disable, allow, prefer, require, verify-ca or verify-full")),
    };

    let provider = Arc::new(aws_lc_rs::default_provider());
    let verifier =
        Verifier { roots, checks_name: mode == "verify-full", algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.map_err(DbFault::of_tls)?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let identity = (
        parameters.file("sslcert", ".postgresql/postgresql.crt"),
        parameters.file("sslkey", ".postgresql/postgresql.key"),
    );
    let mut config = match identity {
        (Some(certificate), Some(key)) => {
            let key = PrivateKeyDer::from_pem_file(&key).map_err(|error| DbFault::of_tls(error).at(key.display()))?;
            builder.with_client_auth_cert(certificates(&certificate)?, key).map_err(DbFault::of_tls)?
        }
        (Some(_), None) => return Err(Kind::Usage.error("sslcert needs sslkey")),
        (None, _) => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok((ssl_mode, MakeRustlsConnect::new(config)))
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(file)
        .and_then(Iterator::collect)
        .map_err(|error| DbFault::of_tls(error).at(file.display()))
}

#[derive(Debug)]
struct Verifier {
    /// None where the connection is only encrypted, and any certificate will do.
    roots: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

type TlsResult<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> TlsResult<ServerCertVerified> {
        if let Some(roots) = &self.roots {
            let (parsed, mut store) = (ParsedCertificate::try_from(certificate)?, RootCertStore::empty());
            store.add_parsable_certificates(roots.iter().cloned());
            match verify_server_cert_signed_by_trust_anchor(&parsed, &store, intermediates, now, self.algorithms.all) {
                // PostgreSQL's manual makes a self-signed certificate that is its own root, which WebPKI rules forbid.
                Err(rustls::Error::InvalidCertificate(rustls::CertificateError::Other(_)))
                    if roots.contains(certificate) => {}
                checked => checked?,
            }
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> TlsResult<HandshakeSignatureValid> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> TlsResult<HandshakeSignatureValid> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
