//! The client against a loopback port that takes connections and never answers.

use std::{net::TcpListener, rc::Rc, time::Duration};

use mcp_assay_core::case::ClientKind;
use mcp_assay_spec::Revision;

use super::{Client, Server};
use crate::{
    options::{Options, Time},
    settings::Settings,
    transport::Throttle,
};

/// Only a guard against a test that never ends.
const TIME_CAP: Duration = Duration::from_secs(60);

/// The server is paced as a remote one.
pub async fn on_a_silent_server(test: impl AsyncFnOnce(Rc<Server>)) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = Some(format!("http://{}/mcp", listener.local_addr().unwrap()));
    let options = Options { url, timeout: Some(Time(Duration::from_millis(50))), ..Options::default() };
    let mut server = Server::new(Rc::new(Settings::new(options).unwrap()));
    Rc::get_mut(&mut server).unwrap().throttle = Rc::new(Throttle::new(false));
    tokio::task::LocalSet::new().run_until(tokio::time::timeout(TIME_CAP, test(server))).await.unwrap();
}

#[tokio::test]
async fn unanswered_requests_do_not_hold_up_the_rest_for_ever() {
    on_a_silent_server(async |server| {
        let client = Client::connect(&server, Revision::NEWEST_HANDSHAKE, ClientKind::Host).unwrap();
        for _ in 0..6 {
            let _ = client.send(client.fence_request("ping")).await;
        }
        assert_eq!(server.sent(), 6);
    })
    .await;
}
