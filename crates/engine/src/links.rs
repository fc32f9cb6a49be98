//! The open providers, and which of them reaches each peer.

use tramline_datatype::Buf;
use tramline_shm::{Shm, copy};
use tramline_transport::{Provider, Rank, RemoteMemory};

use crate::loopback::Loopback;

/// The provider that reaches a peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Path {
    /// The peer is this rank.
    Own,
    /// Shared memory.
    Shm,
    /// An index into [`Fabric::networks`].
    Network(u8),
}

/// A function that gives the index in [`Fabric::networks`] for a rank on another node. It is called on first contact.
pub type Router = Box<dyn Fn(Rank) -> u8 + Send>;

/// The open providers. Each network knows its peers' addresses, or has a resolver for them.
#[derive(Default)]
pub struct Fabric {
    /// How many ranks the job has.
    pub size: u32,
    /// The provider within the node.
    pub shm: Option<Shm>,
    /// The others.
    pub networks: Vec<Box<dyn Provider>>,
    /// Without one, the first network serves every rank that `shm` does not.
    pub router: Option<Router>,
}

/// All that a send needs to know of a peer.
#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub peer: Rank,
    pub path: Path,
    /// The peer's place in the node, for [`Path::Shm`].
    pub place: usize,
}

pub struct Links {
    pub shm: Option<Shm>,
    pub networks: Vec<Box<dyn Provider>>,
    pub own: Loopback,
    /// Whether a provider may have new work or a new timer, which a sleeping thread must hear of.
    pub used: bool,
    /// Where data with gaps is packed on its way to a ring.
    scratch: Vec<u8>,
}

impl Links {
    pub fn new(rank: Rank, shm: Option<Shm>, networks: Vec<Box<dyn Provider>>) -> Links {
        Links { shm, networks, own: Loopback::new(rank), used: false, scratch: Vec::new() }
    }

    pub fn all(&mut self) -> impl Iterator<Item = &mut (dyn Provider + 'static)> {
        let local =
            [&mut self.own as &mut dyn Provider].into_iter().chain(self.shm.iter_mut().map(|shm| shm as _));
        local.chain(self.networks.iter_mut().map(|network| &mut **network))
    }

    pub fn provider(&mut self, path: Path) -> &mut dyn Provider {
        self.used = true;
        match (path, &mut self.shm) {
            (Path::Network(index), _) if !self.networks.is_empty() => &mut *self.networks[usize::from(index)],
            (Path::Shm, Some(shm)) => shm,
            _ => &mut self.own,
        }
    }

    /// Remote memory, if it works with this peer.
    pub fn remote(&mut self, route: Route) -> Option<&mut dyn RemoteMemory> {
        if route.path == Path::Shm && !self.shm.as_mut()?.can_copy(route.peer) {
            return None;
        }
        self.provider(route.path).remote()
    }

    /// Sends a frame made of `head` and `len` bytes at `body`. Returns false if there is no room.
    ///
    /// # Safety
    /// `body` must be readable for `len` bytes.
    #[inline(always)]
    pub unsafe fn send(&mut self, route: Route, head: &[u8], body: *const u8, len: usize) -> bool {
        // SAFETY: the caller's promise.
        unsafe {
            match (route.path, &mut self.shm) {
                (Path::Shm, Some(shm)) => shm.send(route.place, head, body, len),
                _ => self.fill(route, head, len, move |to| copy(body, to, len)),
            }
        }
    }

    /// Sends a frame that is at hand.
    pub fn send_bytes(&mut self, route: Route, frame: &[u8]) -> bool {
        let (start, len) = (frame.as_ptr(), frame.len());
        // SAFETY: the slice is readable.
        unsafe {
            let shm = self.shm.as_mut().filter(|_| route.path == Path::Shm);
            shm.is_some_and(|shm| shm.send_line(route.place, (), start, len))
                || self.send(route, &[], start, len)
        }
    }

    /// As [`Links::send`], with the packed bytes `offset..offset + len` of `buf` as the body.
    ///
    /// # Safety
    /// That range must lie in `buf`, and be readable.
    pub unsafe fn send_part(
        &mut self,
        route: Route,
        head: &[u8],
        buf: &Buf,
        offset: usize,
        len: usize,
    ) -> bool {
        // SAFETY: the caller's promise; each destination has room for `len` bytes.
        unsafe {
            if let Some(start) = buf.contiguous() {
                return self.send(route, head, start.wrapping_add(offset), len);
            }
            let (Path::Shm, Some(shm)) = (route.path, &mut self.shm) else {
                return self.fill(route, head, len, |to| buf.read_raw(offset, to, len));
            };
            if shm.reserve(route.peer, head.len() + len).is_none() {
                false
            } else if shm.wants_direct_fill(route.place) {
                self.fill(route, head, len, |to| buf.read_raw(offset, to, len))
            } else {
                self.scratch.reserve(len);
                buf.read_raw(offset, self.scratch.as_mut_ptr(), len);
                shm.send(route.place, head, self.scratch.as_ptr(), len)
            }
        }
    }

    #[inline(never)]
    fn fill(&mut self, route: Route, head: &[u8], len: usize, body: impl FnOnce(*mut u8)) -> bool {
        let provider = self.provider(route.path);
        let Some(frame) = provider.reserve(route.peer, head.len() + len) else { return false };
        let (front, back) = frame.split_at_mut(head.len());
        front.copy_from_slice(head);
        body(back[..len].as_mut_ptr());
        provider.commit(route.peer, head.len() + len);
        true
    }
}

impl Path {
    /// Numbers the paths from zero: `Own`, `Shm`, then the networks.
    pub(crate) fn index(self) -> usize {
        match self {
            Path::Own => 0,
            Path::Shm => 1,
            Path::Network(index) => 2 + usize::from(index),
        }
    }
}
