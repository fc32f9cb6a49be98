//! The id of a work request, which comes back in its completion.

/// What a completion belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkId {
    /// A link's work request with this serial number, and all before it.
    Sent {
        link: usize,
        serial: u32,
    },
    SharedSlot(u32),
    OwnSlot {
        link: usize,
        slot: u32,
    },
    DatagramSlot(u32),
    /// So many datagrams have left.
    DatagramsSent(u32),
}

impl WorkId {
    #[inline]
    pub fn pack(self) -> u64 {
        let (kind, link, low) = match self {
            WorkId::Sent { link, serial } => (0, link, serial),
            WorkId::SharedSlot(slot) => (1, 0, slot),
            WorkId::OwnSlot { link, slot } => (2, link, slot),
            WorkId::DatagramSlot(slot) => (3, 0, slot),
            WorkId::DatagramsSent(count) => (4, 0, count),
        };
        (link as u64) << 35 | kind << 32 | u64::from(low)
    }

    #[inline]
    pub fn unpack(bits: u64) -> WorkId {
        let (link, low) = ((bits >> 35) as usize, bits as u32);
        match bits >> 32 & 7 {
            0 => WorkId::Sent { link, serial: low },
            1 => WorkId::SharedSlot(low),
            2 => WorkId::OwnSlot { link, slot: low },
            3 => WorkId::DatagramSlot(low),
            _ => WorkId::DatagramsSent(low),
        }
    }
}
