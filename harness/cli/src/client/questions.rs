//! The server's requests that a flow holds back, to look at a task while it waits.

use super::Client;

impl Client {
    pub fn holds_questions(&self) -> bool {
        !self.held_asks.borrow().is_empty()
    }
}
