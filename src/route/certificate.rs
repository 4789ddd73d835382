//! A guard's own certificate authority. It signs one certificate, for the served hosts, and then its key is dropped.

use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, ExtendedKeyUsagePurpose,
    IsCa, KeyPair, KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;

use super::hosts::Host;
use crate::error::{Context, Result};

const MAKING: &str = "can't make the guard's certificate";

pub struct Certificates {
    /// PEM, for the tools to trust.
    pub authority: String,
    pub server: Arc<ServerConfig>,
}

impl Certificates {
    /// Strict verifiers, such as Python's from 3.13 on, demand the key usages and the authority's key identifier.
    pub fn for_hosts(hosts: &[Host]) -> Result<Self> {
        let mut authority = CertificateParams::default();
        authority.distinguished_name = named(&format!("Ceiling guard {}", crate::secret::random(8)?));
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().context(MAKING)?).context(MAKING)?;

        let names: Vec<String> = hosts.iter().map(|host| host.name.clone()).collect();
        let mut leaf = CertificateParams::new(names).context(MAKING)?;
        leaf.distinguished_name = named("Ceiling relay");
        leaf.is_ca = IsCa::ExplicitNoCa;
        leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        leaf.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate().context(MAKING)?;
        let leaf = leaf.signed_by(&key, &authority).context(MAKING)?;

        let server = ServerConfig::builder_with_provider(crate::net::cryptography())
            .with_safe_default_protocol_versions()
            .context(MAKING)?
            .with_no_client_auth()
            .with_single_cert(vec![leaf.into()], PrivatePkcs8KeyDer::from(key.serialize_der()).into())
            .context(MAKING)?;
        Ok(Self { authority: authority.pem(), server: server.into() })
    }
}

fn named(common_name: &str) -> DistinguishedName {
    let mut name = DistinguishedName::new();
    name.push(DnType::CommonName, common_name);
    name
}
