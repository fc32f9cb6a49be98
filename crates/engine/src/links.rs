//! The open providers, and which of them reaches each peer.

use bytemuck::{Pod, bytes_of};
use tramline_datatype::Buf;
use tramline_transport::copy::copy;
use tramline_transport::{LocalProvider, Provider, Rank, RemoteMemory, cold_path};

use crate::loopback::Loopback;

/// The provider that reaches a peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Path {
    /// The peer is this rank.
    Own,
    /// The peer is on this node.
    Local,
    /// An index into [`Fabric::networks`].
    Network(u8),
}

/// A function that gives the index in [`Fabric::networks`] for a rank on another node. It is called on first contact.
pub type Router = Box<dyn Fn(Rank) -> u8 + Send>;

/// The open providers. Each network knows its peers' addresses, or has a resolver for them.
pub struct Fabric<L> {
    /// How many ranks the job has.
    pub size: u32,
    /// The provider within the node.
    pub local: Option<L>,
    /// The others.
    pub networks: Vec<Box<dyn Provider>>,
    /// Without one, the first network serves every rank that `local` does not.
    pub router: Option<Router>,
}

impl<L> Default for Fabric<L> {
    fn default() -> Self {
        Fabric { size: 0, local: None, networks: Vec::new(), router: None }
    }
}

/// All that a send needs to know of a peer.
#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub peer: Rank,
    pub path: Path,
    /// The peer's place in the node, for [`Path::Local`].
    pub place: usize,
}

/// The engine's providers, one for each [`Path`].
pub struct Links<L> {
    pub local: Option<L>,
    pub networks: Vec<Box<dyn Provider>>,
    pub own: Loopback,
    /// Whether a provider may have new work or a new timer, which a sleeping thread must hear of.
    pub used: bool,
}

impl<L: LocalProvider> Links<L> {
    pub fn new(rank: Rank, local: Option<L>, networks: Vec<Box<dyn Provider>>) -> Self {
        Links { local, networks, own: Loopback::new(rank), used: false }
    }

    pub fn all(&mut self) -> impl Iterator<Item = &mut (dyn Provider + 'static)> {
        let near = [&mut self.own as &mut dyn Provider]
            .into_iter()
            .chain(self.local.iter_mut().map(|local| local as _));
        near.chain(self.networks.iter_mut().map(|network| &mut **network))
    }

    pub fn provider(&mut self, path: Path) -> &mut dyn Provider {
        self.used = true;
        match (path, &mut self.local) {
            (Path::Network(index), _) if !self.networks.is_empty() => &mut *self.networks[usize::from(index)],
            (Path::Local, Some(local)) => local,
            _ => &mut self.own,
        }
    }

    /// Remote memory, if it works with this peer.
    pub fn remote(&mut self, route: Route) -> Option<&mut dyn RemoteMemory> {
        if route.path == Path::Local && !self.local.as_mut()?.can_copy(route.place) {
            return None;
        }
        self.provider(route.path).remote()
    }

    /// Sends a frame made of `head` and `len` bytes at `body`. Returns false if there is no room.
    ///
    /// # Safety
    /// `body` must be readable for `len` bytes.
    #[inline(always)]
    pub unsafe fn send(&mut self, route: &Route, head: impl Pod, body: *const u8, len: usize) -> bool {
        // SAFETY: the caller's promise, and `fill` passes on room for `len` bytes.
        unsafe {
            match (route.path, &mut self.local) {
                (Path::Local, Some(local)) => local.send(route.place, head, body, len),
                _ => {
                    cold_path();
                    self.fill(route, head, len, move |to| copy(body, to, len))
                }
            }
        }
    }

    /// Sends a frame that is at hand.
    pub fn send_bytes(&mut self, route: &Route, frame: &[u8]) -> bool {
        // SAFETY: the slice is readable.
        unsafe { self.send(route, (), frame.as_ptr(), frame.len()) }
    }

    /// As [`Links::send`], with the packed bytes `offset..offset + len` of `buf` as the body.
    ///
    /// # Safety
    /// That range must lie in `buf`, and be readable.
    pub unsafe fn send_part(
        &mut self,
        route: &Route,
        head: impl Pod,
        buf: &Buf,
        offset: usize,
        len: usize,
    ) -> bool {
        // SAFETY: the caller's promise; each destination has room for `len` bytes.
        unsafe {
            let pack = |to| buf.read_raw(offset, to, len);
            match (buf.contiguous(), route.path, &mut self.local) {
                (Some(start), ..) => self.send(route, head, start.wrapping_add(offset), len),
                (None, Path::Local, Some(local)) => local.send_packed(route.place, head, len, pack),
                (None, ..) => self.fill(route, head, len, pack),
            }
        }
    }

    #[inline(never)]
    fn fill<H: Pod>(&mut self, route: &Route, head: H, len: usize, body: impl FnOnce(*mut u8)) -> bool {
        let provider = self.provider(route.path);
        let Some(frame) = provider.reserve(route.peer, size_of::<H>() + len) else { return false };
        let (front, back) = frame.split_at_mut(size_of::<H>());
        front.copy_from_slice(bytes_of(&head));
        body(back[..len].as_mut_ptr());
        provider.commit(route.peer, size_of::<H>() + len);
        true
    }
}

impl Path {
    /// Numbers the paths from zero: `Own`, `Local`, then the networks.
    pub(crate) fn index(self) -> usize {
        match self {
            Path::Own => 0,
            Path::Local => 1,
            Path::Network(index) => 2 + usize::from(index),
        }
    }
}
