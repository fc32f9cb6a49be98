//! Byte stuffing as in PPP (RFC 1662). It keeps one byte out of the messages to an agent, so that another process
//! can send that byte as a heartbeat at any time, even inside a message.

/// A newline, so that a remote shell which buffers lines passes it on.
pub const HEARTBEAT: u8 = b'\n';
/// Says that the next byte has had [`FLIP`] flipped.
const ESCAPE: u8 = 0x7d;
const FLIP: u8 = 0x20;

/// The bytes in a form that holds no heartbeat, and then a heartbeat.
pub fn stuff(bytes: &[u8]) -> Vec<u8> {
    let mut stuffed = Vec::with_capacity(bytes.len() + 1);
    for &byte in bytes {
        match byte {
            HEARTBEAT | ESCAPE => stuffed.extend([ESCAPE, byte ^ FLIP]),
            _ => stuffed.push(byte),
        }
    }
    stuffed.push(HEARTBEAT);
    stuffed
}

/// A decoder that undoes [`stuff`] and drops the heartbeats, in a stream that comes in chunks.
#[derive(Default)]
pub struct Unstuffer {
    is_escaped: bool,
}

impl Unstuffer {
    pub fn unstuff(&mut self, chunk: &mut Vec<u8>) {
        chunk.retain_mut(|byte| {
            if *byte == HEARTBEAT {
                return false;
            }
            let was_escaped = self.is_escaped;
            self.is_escaped = *byte == ESCAPE;
            *byte ^= if was_escaped { FLIP } else { 0 };
            !self.is_escaped
        });
    }
}

#[test]
fn a_heartbeat_or_a_cut_at_any_place_changes_nothing() {
    let bytes: Vec<u8> = (0..=255).chain([ESCAPE, ESCAPE, HEARTBEAT, HEARTBEAT ^ FLIP]).collect();
    let stuffed = stuff(&bytes);
    for at in 0..stuffed.len() {
        let (mut unstuffer, mut chunks) =
            (Unstuffer::default(), [&stuffed[..at], &[HEARTBEAT], &stuffed[at..]].map(Vec::from));
        chunks.iter_mut().for_each(|chunk| unstuffer.unstuff(chunk));
        assert_eq!(chunks.concat(), bytes);
    }
}
