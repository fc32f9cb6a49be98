//! The kernel's userfaultfd, used for its events alone.
//!
//! Memory is registered in write-protect mode and nothing is ever protected, so no fault comes here.

use std::io;
use std::os::fd::RawFd;

use crate::regcache::Span;

const USER_MODE_ONLY: libc::c_int = 1;
const API_VERSION: u64 = 0xaa;
const FEATURE_EVENT_REMAP: u64 = 1 << 2;
const FEATURE_EVENT_REMOVE: u64 = 1 << 3;
const FEATURE_EVENT_UNMAP: u64 = 1 << 6;
const REGISTER_MODE_WP: u64 = 1 << 1;
const EVENT_REMAP: u8 = 0x14;
const EVENT_REMOVE: u8 = 0x15;
const EVENT_UNMAP: u8 = 0x16;
const IOCTL_REGISTER: u32 = 0x00;
const IOCTL_COPY: u32 = 0x03;
const IOCTL_WRITEPROTECT: u32 = 0x06;
const IOCTL_API: u32 = 0x3f;

/// Addresses whose pages are no longer the ones that they were.
pub struct Change {
    pub span: Span,
    /// Whether the mapping went too, and with it the watch.
    pub unmapped: bool,
}

/// The kernel's `uffd_msg`.
#[repr(C)]
#[derive(Default)]
struct Message {
    event: u8,
    reserved: [u8; 7],
    arguments: [usize; 3],
}

/// A descriptor that stays open for the life of the process.
#[derive(Clone, Copy)]
pub struct Uffd(RawFd);

impl Uffd {
    pub fn open() -> io::Result<Uffd> {
        let flags = libc::O_CLOEXEC | libc::O_NONBLOCK | USER_MODE_ONLY;
        // SAFETY: the call takes no pointer.
        let fd = unsafe { libc::syscall(libc::SYS_userfaultfd, flags) };
        if fd < 0 {
            return Err(io::Error::last_os_error());
        }
        let uffd = Uffd(fd as RawFd);
        let features = FEATURE_EVENT_REMAP | FEATURE_EVENT_REMOVE | FEATURE_EVENT_UNMAP;
        uffd.control(IOCTL_API, [API_VERSION, features, 0]).inspect_err(|_| uffd.close())?;
        Ok(uffd)
    }

    /// No copy of this value may be used afterwards.
    pub fn close(self) {
        // SAFETY: the descriptor is ours.
        unsafe { libc::close(self.0) };
    }

    fn control<const N: usize>(self, number: u32, mut argument: [u64; N]) -> io::Result<()> {
        let request = libc::_IOWR::<[u64; N]>(API_VERSION as u32, number);
        // SAFETY: the request holds the argument's size, and none that we make writes to other memory.
        match unsafe { libc::ioctl(self.0, request, &raw mut argument) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Asks for events about `span`. Fails if another userfaultfd has it.
    pub fn register(self, span: &Span) -> io::Result<()> {
        self.control(IOCTL_REGISTER, [span.start as u64, span.len() as u64, REGISTER_MODE_WP, 0])
    }

    /// Whether `span` lies in one mapping that is watched. `unreadable` is the address of a page with no access.
    pub fn has(self, span: &Span, unreadable: usize) -> bool {
        // The kernel checks the mapping first. Then the copy fails, for its source or for the page that is there.
        let copy = [span.start as u64, unreadable as u64, span.len() as u64, 0, 0];
        let error = self.control(IOCTL_COPY, copy).err().and_then(|error| error.raw_os_error());
        matches!(error, Some(libc::EFAULT | libc::EEXIST))
    }

    /// Whether a thread has begun a change whose event has not been read yet.
    pub fn is_changing(self) -> io::Result<bool> {
        // The kernel looks for such a change before it looks at the empty range.
        match self.control(IOCTL_WRITEPROTECT, [0; 3]) {
            Err(error) if error.raw_os_error() == Some(libc::EAGAIN) => Ok(true),
            Err(error) if error.raw_os_error() != Some(libc::EINVAL) => Err(error),
            _ => Ok(false),
        }
    }

    /// Sleeps until there may be an event. False if the descriptor is gone.
    pub fn wait(self) -> bool {
        let mut entry = libc::pollfd { fd: self.0, events: libc::POLLIN, revents: 0 };
        // SAFETY: one valid entry.
        unsafe { libc::poll(&mut entry, 1, -1) };
        entry.revents & (libc::POLLNVAL | libc::POLLERR) == 0
    }

    /// Takes one event, which lets the thread that caused it go on.
    pub fn read(self) -> Option<Change> {
        let mut message = Message::default();
        // SAFETY: any bytes make a valid `Message`. If the call fails, `event` stays zero.
        unsafe { libc::read(self.0, (&raw mut message).cast(), size_of::<Message>()) };
        let [first, second, third] = message.arguments;
        match message.event {
            EVENT_REMAP => Some(Change { span: first..first + third, unmapped: true }),
            EVENT_UNMAP => Some(Change { span: first..second, unmapped: true }),
            EVENT_REMOVE => Some(Change { span: first..second, unmapped: false }),
            _ => None,
        }
    }
}
