//! The server's requests that a flow holds back, to look at a task while it waits.

use std::rc::Rc;

use mcp_assay_core::ledger::Message;

use super::Client;

impl Client {
    pub fn holds_questions(&self) -> bool {
        !self.held_asks.borrow().is_empty()
    }

    /// For a flow that answers them itself.
    pub fn take_questions(&self) -> Vec<Rc<Message>> {
        self.held_asks.take()
    }
}
