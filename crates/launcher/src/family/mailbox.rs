//! How other threads reach the head of a job.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use rustix::event::{EventfdFlags, eventfd};
use tramline_bootstrap::Reply;

use crate::failure::Failure;

/// What another thread tells a head.
#[derive(Clone)]
pub enum Order {
    /// Pass on the reply to a rank's request.
    Reply { host: usize, rank: u32, number: u32, reply: Reply },
    /// Send the ranks this signal.
    Signal(i32),
    /// End the job with this signal.
    End(i32),
    /// To the first job's head: a spawned job has failed.
    Failed { failure: Failure, is_fatal: bool },
    /// To the first job's head: a spawned job has ended.
    Ended,
}

/// The sending end of a [`Mailbox`].
#[derive(Clone)]
pub struct Address {
    orders: Sender<Order>,
    wakeup: Arc<OwnedFd>,
}

impl Address {
    /// Does nothing if the head has ended.
    pub fn send(&self, order: Order) {
        let _ = self.orders.send(order);
        let _ = rustix::io::write(&self.wakeup, &1u64.to_ne_bytes());
    }
}

/// A head's orders. Its descriptor is readable when there may be some.
pub struct Mailbox {
    orders: Receiver<Order>,
    address: Address,
}

impl Mailbox {
    pub fn new() -> io::Result<Mailbox> {
        let (sender, orders) = channel();
        let wakeup = Arc::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?);
        Ok(Mailbox { orders, address: Address { orders: sender, wakeup } })
    }

    pub fn address(&self) -> Address {
        self.address.clone()
    }

    pub fn take(&self) -> Vec<Order> {
        let _ = rustix::io::read(self, &mut [0; 8]);
        self.orders.try_iter().collect()
    }
}

impl AsFd for Mailbox {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.address.wakeup.as_fd()
    }
}
