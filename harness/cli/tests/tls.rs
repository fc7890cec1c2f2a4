//! HTTPS, through a TLS front for the reference server.

mod support;

use std::{process::Command, sync::Arc};

use support::{PROGRAM, check, free_port};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, rustls};

#[test]
fn a_certificate_must_be_trusted() {
    let issued = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let key = rustls::pki_types::PrivateKeyDer::try_from(issued.signing_key.serialize_der()).unwrap();
    let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![issued.cert.der().clone()], key);
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
    let (runtime, behind) = (tokio::runtime::Runtime::new().unwrap(), free_port());
    let front = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("https://localhost:{}/mcp", front.local_addr().unwrap().port());
    runtime.spawn(async move {
        while let Ok((stream, _)) = front.accept().await {
            let acceptor = acceptor.clone();
            tokio::spawn(async move {
                stream.set_nodelay(true)?;
                let mut plain = TcpStream::connect(("127.0.0.1", behind)).await?;
                plain.set_nodelay(true)?;
                tokio::io::copy_bidirectional(&mut acceptor.accept(stream).await?, &mut plain).await
            });
        }
    });
    let mut server = Command::new(PROGRAM).args(["serve", "--http", &behind.to_string()]).spawn().unwrap();
    while std::net::TcpStream::connect(("127.0.0.1", behind)).is_err() {
        std::thread::yield_now();
    }
    let pem = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&pem, issued.cert.pem()).unwrap();

    let untrusted = check(&[&url]);
    let trusted = check(&["--strict", "--ca-cert", &pem.path().to_string_lossy(), &url]);
    server.kill().and_then(|()| server.wait()).unwrap();
    assert_eq!((untrusted.status, untrusted.report.runs.len()), (3, 0));
    assert!(untrusted.text.contains("certificate") && untrusted.text.contains("--ca-cert"), "{}", untrusted.text);
    assert_eq!((trusted.status, trusted.report.runs.len()), (0, 2), "{}", trusted.text);
}
