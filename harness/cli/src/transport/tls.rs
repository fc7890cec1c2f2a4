//! Whom our HTTPS clients trust.

use std::{cell::RefCell, sync::Arc};

use rustls::{ClientConfig, pki_types::CertificateDer};
use rustls_platform_verifier::Verifier;

pub type Certificate = CertificateDer<'static>;

thread_local! {
    /// Loading the system's certificates holds up every server that is being tested, so it is done once.
    static LAST: RefCell<Option<(Vec<Certificate>, ClientConfig)>> = const { RefCell::new(None) };
}

/// It trusts what the system does, and these.
pub fn config(extra: &[Certificate]) -> Result<ClientConfig, rustls::Error> {
    if let Some((_, config)) = LAST.with_borrow(Clone::clone).filter(|(own, _)| own == extra) {
        return Ok(config);
    }
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let verifier = match extra {
        [] => Verifier::new(provider.clone())?,
        _ => Verifier::new_with_extra_roots(extra.to_vec(), provider.clone())?,
    };
    // Any verifier but rustls's own is set through `dangerous`. This is the one that reqwest would choose.
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?.dangerous();
    let mut config = builder.with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    LAST.set(Some((extra.to_vec(), config.clone())));
    Ok(config)
}
