//! Partitioned sends and receives.
//!
//! The two ends pair up in the order in which they were made: the sender makes a context for the pair, and
//! tells the receiver. A message leaves whole, once its last partition is ready.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tramline_datatype::Buf;

use crate::{
    ANY_SOURCE, ANY_TAG, Channel, Class, Comm, Context, Error, Mode, PROC_NULL, Request, Result, Status,
};

/// Keeps the pairing apart from other tagged channels.
const PAIRING: u32 = 1 << 31;

/// One end of a partitioned message, which can be sent many times.
pub struct Partitioned {
    /// The pair's own communicator.
    channel: Comm,
    buf: Buf,
    peer: i32,
    tag: i32,
    partitions: usize,
    sending: bool,
    state: Mutex<State>,
}

/// What changes in a partitioned request from one start to the next.
#[derive(Default)]
struct State {
    /// Finishes when both ends have the context.
    pairing: Option<Request>,
    /// Holds back a send that has started.
    gate: Option<Request>,
    ready: Vec<bool>,
    unready: usize,
}

impl Partitioned {
    /// The end that sends `buf` to `peer`, or else the one that receives it from `peer`.
    pub fn new(
        comm: &Comm,
        sending: bool,
        buf: Buf,
        partitions: usize,
        peer: i32,
        tag: i32,
    ) -> Result<Partitioned> {
        if peer == ANY_SOURCE || tag == ANY_TAG {
            let class = if tag == ANY_TAG { Class::Tag } else { Class::Rank };
            return Err(Error::new(class, "a partitioned message cannot use a wildcard"));
        }
        comm.check_send(peer, tag)?;
        let runtime = comm.runtime();
        let mut context = runtime.new_context();
        let channel = Comm::new(runtime, context, comm.group().clone(), comm.remote_group().cloned());
        channel.state.failures.parent.get_or_init(|| comm.state.clone());
        let (parent, child) = (comm.clone(), channel.clone());
        let pair = async move {
            let channel = Channel::tagged(&parent, PAIRING | tag as u32).remote();
            let word = Buf::bytes(bytemuck::bytes_of_mut(&mut context).as_mut_ptr(), size_of::<Context>());
            // SAFETY: `context` outlives the transfer.
            unsafe {
                if sending { channel.send(word, peer as usize) } else { channel.recv(word, peer as usize) }
            }
            .await?;
            child.set_context(context);
            Ok(Status::EMPTY)
        };
        let pairing = (peer != PROC_NULL).then(|| runtime.spawn(pair, true, 0)).transpose()?;
        let state = Mutex::new(State { pairing, ..State::default() });
        Ok(Partitioned { channel, buf, peer, tag, partitions, sending, state })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts one transfer. The one before must have finished.
    ///
    /// # Safety
    /// As for [`Comm::isend`] or [`Comm::irecv`].
    pub unsafe fn start(&self, cookie: u32) -> Result<Request> {
        let Partitioned { peer, tag, sending, .. } = *self;
        let (channel, buf, runtime) = (self.channel.clone(), self.buf.clone(), self.channel.runtime());
        let mut state = self.state();
        if sending && self.partitions > 0 {
            state.gate = Some(runtime.manual(0)?);
            (state.ready, state.unready) = (vec![false; self.partitions], self.partitions);
        }
        let before = [state.pairing.take(), state.gate];
        let transfer = async move {
            for request in before.into_iter().flatten() {
                channel.runtime().pending(request).await?;
            }
            // SAFETY: the buffer stays valid until the request that this starts has finished.
            let request = unsafe {
                if sending {
                    channel.isend(buf, peer, tag, Mode::Standard, 0)
                } else {
                    channel.irecv(buf, peer, tag, 0)
                }
            };
            channel.runtime().pending(request?).await
        };
        runtime.spawn(transfer, true, cookie)
    }

    /// Fails unless this is the stated end, and has that partition.
    pub fn check(&self, sending: bool, partition: i32) -> Result<()> {
        if sending != self.sending {
            let wanted = if sending { "send" } else { "receive" };
            return Err(Error::new(Class::Request, format!("the request is not a partitioned {wanted}")));
        }
        if partition as usize >= self.partitions {
            let message = format!("there is no partition {partition}: the message has {}", self.partitions);
            return Err(Error::new(Class::Arg, message));
        }
        Ok(())
    }

    /// Says that a partition of a send that has started may leave.
    pub fn ready(&self, partition: i32) -> Result<()> {
        self.check(true, partition)?;
        let mut state = self.state();
        if state.gate.is_none() || std::mem::replace(&mut state.ready[partition as usize], true) {
            let message = format!("partition {partition} is ready already, or the request was not started");
            return Err(Error::new(Class::Request, message));
        }
        state.unready -= 1;
        let last = state.unready == 0;
        if let Some(gate) = state.gate.take_if(|_| last) {
            drop(state);
            self.channel.runtime().complete(gate, Ok(Status::EMPTY));
            self.channel.runtime().progress();
        }
        Ok(())
    }
}

impl Drop for Partitioned {
    fn drop(&mut self) {
        if let Some(pairing) = self.state().pairing {
            self.channel.runtime().detach(pairing);
        }
    }
}
