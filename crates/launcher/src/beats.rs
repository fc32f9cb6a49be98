//! A sign of life that may come anywhere in the stream to an agent, even inside a message.
//!
//! It is one byte. The messages are kept free of that byte by stuffing, as in PPP (RFC 1662).

use std::os::fd::OwnedFd;

use rustix::net::SendFlags;

/// A newline, so that a remote shell which buffers lines passes it on.
const BEAT: u8 = b'\n';
/// Says that the next byte has had [`FLIP`] flipped.
const ESCAPE: u8 = 0x7d;
const FLIP: u8 = 0x20;

/// The bytes in a form that holds no beat, and then a beat.
pub fn stuff(bytes: &[u8]) -> Vec<u8> {
    let mut stuffed = Vec::with_capacity(bytes.len() + 1);
    for &byte in bytes {
        match byte {
            BEAT | ESCAPE => stuffed.extend([ESCAPE, byte ^ FLIP]),
            _ => stuffed.push(byte),
        }
    }
    stuffed.push(BEAT);
    stuffed
}

/// Undoes [`stuff`] and drops the beats, in a stream that comes in pieces.
#[derive(Default)]
pub struct Unstuffer {
    is_escaped: bool,
}

impl Unstuffer {
    pub fn unstuff(&mut self, piece: &mut Vec<u8>) {
        piece.retain_mut(|byte| {
            if *byte == BEAT {
                return false;
            }
            let was_escaped = self.is_escaped;
            self.is_escaped = *byte == ESCAPE;
            *byte ^= if was_escaped { FLIP } else { 0 };
            !self.is_escaped
        });
    }
}

/// The socket to an agent, in a process that sends only beats.
pub struct Beats(pub OwnedFd);

impl Beats {
    pub fn beat(&self) {
        let _ = rustix::net::send(&self.0, &[BEAT], SendFlags::NOSIGNAL | SendFlags::DONTWAIT);
    }
}

#[test]
fn a_beat_or_a_cut_at_any_place_changes_nothing() {
    let bytes: Vec<u8> = (0..=255).chain([ESCAPE, ESCAPE, BEAT, BEAT ^ FLIP]).collect();
    let stuffed = stuff(&bytes);
    for at in 0..stuffed.len() {
        let (mut unstuffer, mut pieces) =
            (Unstuffer::default(), [&stuffed[..at], &[BEAT], &stuffed[at..]].map(Vec::from));
        pieces.iter_mut().for_each(|piece| unstuffer.unstuff(piece));
        assert_eq!(pieces.concat(), bytes);
    }
}
