//! The cryptography that every connection uses.

use rustls::crypto::CryptoProvider;

#[expect(deprecated, reason = "ring is the one provider that all the drivers are built with")]
pub fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Must come before an HTTP client is built.
pub fn install_provider() {
    provider().install_default().ok();
}
