//! What a device reports outside its completion queues: asynchronous events.

use tramline_transport::{Error, warn};

use crate::provider::Verbs;
use crate::sys::verbs::*;

impl Verbs {
    /// Reads every device's events. The failure of one queue pair is left to its next work request.
    pub(crate) fn serve_events(&mut self) {
        for reader in 0..self.rails.len() {
            let context = self.rails[reader].domain.context.clone();
            while let Some((event, port)) = context.next_event() {
                // The ports of a device share its events.
                for rail in 0..self.rails.len() {
                    if self.rails[rail].domain.context.is(&context) {
                        self.take_event(rail, event, port);
                    }
                }
            }
        }
    }

    fn take_event(&mut self, index: usize, event: u32, port: u8) {
        let rail = &mut self.rails[index];
        let is_ours = port == rail.source.number;
        let trouble = match event {
            IBV_EVENT_DEVICE_FATAL => return self.lose_rail(index, &Error("the device has failed".into())),
            IBV_EVENT_CQ_ERR => return self.lose_rail(index, &Error("its completion queue overran".into())),
            IBV_EVENT_SRQ_ERR => {
                return self.lose_rail(index, &Error("its shared receive queue failed".into()));
            }
            IBV_EVENT_PORT_ACTIVE if is_ours => return rail.trouble = None,
            // Both the device and the datagram protocol send again, so a short outage loses nothing.
            IBV_EVENT_PORT_ERR if is_ours => "the port is down",
            IBV_EVENT_LID_CHANGE if is_ours => "the subnet manager has given the port another LID",
            _ => return,
        };
        if rail.trouble.replace(trouble) != Some(trouble) {
            warn!("verbs: {}: {trouble}", rail.name);
        }
    }
}
