//! The socket between two processes of different jobs, and the few messages on it.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};

use rustix::io::Errno;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};
use serde::{Deserialize, Serialize};
use socket2::Socket;
use tramline_bootstrap::{decode, encode};
use tramline_transport::Rank;

/// All the messages of one end take far less, and so always fit the socket's buffer.
const MAX_UNREAD: usize = 1 << 16;

/// How a process can be sent frames.
#[derive(Clone, Serialize, Deserialize)]
pub enum Ways {
    /// Its address for shared memory. The caller's offer comes with the file.
    Shm(Vec<u8>),
    /// Its address on each network that it has opened, best first, by the provider's name.
    Networks(Vec<(String, Vec<u8>)>),
    /// Why it has none.
    None(String),
}

/// What one end tells the other, in this order.
#[derive(Serialize, Deserialize)]
pub enum Message {
    /// The sender's contact, and the receiver's name and secret.
    Offer { from: Vec<u8>, to: (u64, u32), secret: u64, ways: Ways },
    /// The sender can take frames.
    Ready,
    /// The sender's job is in `MPI_Finalize`. It waits for the receiver to close the socket.
    Leaving,
}

/// One end of a socket, and what has been read from it.
pub struct Line {
    pub socket: Socket,
    /// `None` until a caller has shown who it is.
    pub peer: Option<Rank>,
    /// Whether it is still connecting.
    pub is_calling: bool,
    unread: Vec<u8>,
    /// The file that came with the bytes.
    pub file: Option<OwnedFd>,
}

impl Line {
    pub fn new(socket: Socket, peer: Option<Rank>) -> Line {
        Line { socket, peer, is_calling: peer.is_some(), unread: Vec::new(), file: None }
    }

    /// A failure shows when the socket is read.
    pub fn send(&self, message: &Message, file: Option<BorrowedFd>) {
        let Ok(bytes) = encode(message) else { return };
        let (len, files) = ((bytes.len() as u32).to_le_bytes(), Vec::from_iter(file));
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !files.is_empty() {
            control.push(SendAncillaryMessage::ScmRights(&files));
        }
        let parts = [IoSlice::new(&len), IoSlice::new(&bytes)];
        if sendmsg(&self.socket, &parts, &mut control, SendFlags::NOSIGNAL) != Ok(len.len() + bytes.len()) {
            let _ = self.socket.shutdown(std::net::Shutdown::Write);
        }
    }

    /// The next message, if it has come. The end of the stream is an error.
    pub fn receive(&mut self) -> io::Result<Option<Message>> {
        loop {
            if let Some((len, rest)) = self.unread.split_first_chunk()
                && let Some(bytes) = rest.get(..u32::from_le_bytes(*len) as usize)
            {
                let (message, end) = (decode(bytes).map_err(io::Error::other)?, len.len() + bytes.len());
                self.unread = self.unread.split_off(end);
                return Ok(Some(message));
            } else if self.unread.len() > MAX_UNREAD {
                return Err(io::ErrorKind::InvalidData.into());
            }
            let (mut buffer, mut space) =
                ([0; 2048], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
            let mut control = RecvAncillaryBuffer::new(&mut space);
            match recvmsg(
                &self.socket,
                &mut [IoSliceMut::new(&mut buffer)],
                &mut control,
                RecvFlags::CMSG_CLOEXEC,
            ) {
                Err(Errno::AGAIN) => return Ok(None),
                Err(error) => return Err(error.into()),
                Ok(read) if read.bytes == 0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(read) => self.unread.extend(&buffer[..read.bytes]),
            }
            for message in control.drain() {
                if let RecvAncillaryMessage::ScmRights(mut files) = message {
                    self.file = files.next();
                }
            }
        }
    }
}
