//! The addresses of a window's members, which an origin is told or asks for.

use bytemuck::bytes_of;
use tramline_transport::{LocalProvider, Rank};

use super::{Address, WindowId};
use crate::Engine;
use crate::engine::Core;
use crate::outbox::Out;
use crate::wire::{self, Batch, Malformed, split};

impl<L: LocalProvider> Engine<L> {
    /// Says which rank a target is, and gives its address. This comes before any operation on that target.
    pub fn connect(&mut self, id: WindowId, target: usize, rank: Rank, address: Address) {
        self.core.windows[id.0].members.insert(target, (rank, address));
    }

    /// Asks `rank`, which has exposed its part of the window, for the address. [`Engine::address_of`] gives the answer.
    pub fn ask_address(&mut self, id: WindowId, target: usize, rank: Rank) {
        let head = Batch { kind: wire::ASK_ADDRESS, exposed: 0, window: id.0 as u32, target: target as u32 };
        let frame = [bytes_of(&head), bytes_of(&self.core.windows[id.0].name)].concat();
        self.core.peers.queue(rank, Out::Frame(frame));
        self.catch_up();
    }

    /// A target's address, if it is known.
    pub fn address_of(&self, id: WindowId, target: usize) -> Option<Address> {
        self.core.windows[id.0].members.get(&target).map(|member| member.1)
    }
}

impl Core {
    pub(crate) fn on_ask_address(&mut self, peer: Rank, frame: &[u8]) -> Result<(), Malformed> {
        let (head, rest) = split::<Batch>(frame)?;
        let (name, _) = split::<u64>(rest)?;
        let (_, window) = self.windows.iter().find(|(_, window)| window.name == name).ok_or(Malformed)?;
        let answer = [bytes_of(&Batch { kind: wire::ADDRESS, ..head }), bytes_of(&window.address)].concat();
        self.peers.queue(peer, Out::Frame(answer));
        Ok(())
    }

    pub(crate) fn on_address(&mut self, peer: Rank, frame: &[u8]) -> Result<(), Malformed> {
        let (head, rest) = split::<Batch>(frame)?;
        let window = self.windows.get_mut(head.window as usize).ok_or(Malformed)?;
        window.members.entry(head.target as usize).or_insert((peer, split(rest)?.0));
        Ok(())
    }
}
