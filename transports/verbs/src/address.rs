//! What a rank tells its peers, and which of two ranks' rails go together.

use std::fmt;
use std::net::Ipv6Addr;

use bytemuck::{Pod, Zeroable};
use tramline_transport::{Error, Key, MIN_FRAME};

/// A [`Key`] holds a four-byte key for each rail, and one for transfers in datagrams.
pub const MAX_RAILS: usize = size_of::<Key>() / 4 - 1;
/// No port's MTU is less.
const MIN_DATAGRAM: u16 = 256;

const VERSION: u32 = u32::from_le_bytes(*b"TLV2");

/// How a port is addressed and connected. Only like can talk to like.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Fabric(u8);

impl Fabric {
    pub const INFINIBAND: Fabric = Fabric(0);
    pub const ROCE_V1: Fabric = Fabric(1);
    pub const ROCE_V2: Fabric = Fabric(2);
    /// iWARP, or a device with no shared receive queue.
    pub const MANAGED: Fabric = Fabric(3);
}

impl fmt::Display for Fabric {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(
            ["InfiniBand", "RoCE v1", "RoCE v2", "rdma_cm"].get(usize::from(self.0)).unwrap_or(&"unknown"),
        )
    }
}

/// One rail, as peers see it.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct End {
    pub gid: [u8; 16],
    /// Where its [exposed memory](crate::rail::Rail::exposed) starts, and the key to that.
    pub exposed: u64,
    pub exposed_key: u32,
    /// Where first contact is made: the datagram queue pair, or rdma_cm's port.
    pub contact: u32,
    pub max_message: u32,
    pub rate: u32,
    /// How many datagrams it has buffers for, and the bytes in each.
    pub datagram_slots: u32,
    pub datagram_size: u16,
    /// On InfiniBand, the partition key.
    pub partition: u16,
    pub lid: u16,
    pub fabric: Fabric,
    pub prefix: u8,
    pub mtu: u8,
    /// RDMA reads in flight on one connection.
    pub reads: u8,
    /// [`End::NEEDS_GRH`] and [`End::HAS_ATOMICS`].
    pub flags: u8,
    /// Its place among its rank's rails.
    pub rail: u8,
}

impl End {
    /// Packets to it need a global routing header.
    pub const NEEDS_GRH: u8 = 1;
    /// Its device's atomics are atomic with its processor's.
    pub const HAS_ATOMICS: u8 = 2;

    pub fn gid(&self) -> Ipv6Addr {
        self.gid.into()
    }

    fn is_beside(&self, other: &End) -> bool {
        let common = (self.gid().to_bits() ^ other.gid().to_bits()).leading_zeros();
        (self.fabric, self.partition) == (other.fabric, other.partition)
            && common >= self.prefix.max(other.prefix).into()
    }

    fn can_route_to(&self, other: &End) -> bool {
        let kind =
            |end: &End| (end.fabric, end.gid().to_ipv4_mapped().is_some(), end.gid().is_unicast_link_local());
        [Fabric::ROCE_V2, Fabric::MANAGED].contains(&self.fabric) && kind(self) == kind(other)
    }
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ({}", self.gid().to_canonical(), self.fabric)?;
        if self.fabric == Fabric::INFINIBAND {
            write!(f, ", partition {:#x}", self.partition)?;
        }
        f.write_str(")")
    }
}

/// A rank's slot size, and its end of each rail.
pub struct Address {
    /// The bytes in a receive buffer.
    pub slot: usize,
    pub ends: Vec<End>,
}

impl Address {
    pub fn encode(&self) -> Vec<u8> {
        [bytemuck::bytes_of(&[VERSION, self.slot as u32]), bytemuck::cast_slice(&self.ends)].concat()
    }

    pub fn decode(bytes: &[u8]) -> Result<Address, Error> {
        let parse = || {
            let (head, ends) = bytes.split_at_checked(8)?;
            let [version, slot]: [u32; 2] = bytemuck::pod_read_unaligned(head);
            let ends = ends.chunks(size_of::<End>()).map(|end| bytemuck::try_pod_read_unaligned(end).ok());
            let ends: Vec<End> = ends.collect::<Option<_>>()?;
            let is_sound = |end: &End| {
                let takes_contact = end.fabric == Fabric::MANAGED || end.datagram_size >= MIN_DATAGRAM;
                usize::from(end.rail) < MAX_RAILS && end.max_message > 0 && end.rate > 0 && takes_contact
            };
            (version == VERSION && slot as usize >= MIN_FRAME + 4 && ends.iter().all(is_sound))
                .then_some(Address { slot: slot as usize, ends })
        };
        parse().ok_or_else(|| Error("its verbs address is unreadable; all ranks must run one release".into()))
    }
}

/// Pairs each rail of the lower rank with at most one of the higher, so that both come to one answer.
/// Rails on one subnet go together. If there are none, routers are trusted. Either rdma_cm connects all
/// the pairs, or none.
pub fn pair(lower: &[End], higher: &[End]) -> Vec<[End; 2]> {
    let by = |fits: fn(&End, &End) -> bool| {
        let mut free = higher.to_vec();
        let partner = |end: &End| Some([*end, free.remove(free.iter().position(|other| fits(end, other))?)]);
        let mut pairs: Vec<_> = lower.iter().filter_map(partner).collect();
        let is_managed = |pair: &[End; 2]| pair[0].fabric == Fabric::MANAGED;
        let first = pairs.first().map(is_managed);
        pairs.retain(|pair| Some(is_managed(pair)) == first);
        pairs
    };
    Some(by(End::is_beside)).filter(|pairs| !pairs.is_empty()).unwrap_or_else(|| by(End::can_route_to))
}

/// Why two ranks' rails do not pair.
pub fn no_network(ours: &[End], theirs: &[End]) -> Error {
    let list = |ends: &[End]| ends.iter().map(End::to_string).collect::<Vec<_>>().join(", ");
    Error(format!("no RDMA network joins {} here to {} there", list(ours), list(theirs)))
}

/// Says why the ranks with these two addresses cannot reach each other, if that is so.
pub fn check_addresses(ours: &[u8], theirs: &[u8]) -> Result<(), Error> {
    let (ours, theirs) = (Address::decode(ours)?.ends, Address::decode(theirs)?.ends);
    if pair(&ours, &theirs).is_empty() { Err(no_network(&ours, &theirs)) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ends(fabric: Fabric, gids: &[&str]) -> Vec<End> {
        let end = |(rail, gid): (u8, &&str)| {
            let gid = gid.parse::<Ipv6Addr>().unwrap().octets();
            End {
                gid,
                fabric,
                prefix: 120,
                rail,
                max_message: 1,
                rate: 1,
                datagram_size: 1024,
                ..End::default()
            }
        };
        (0..).zip(gids).map(end).collect()
    }

    #[test]
    fn rails_pair_by_subnet_and_else_by_order_if_they_can_be_routed() {
        let rails =
            |a: &[End], b: &[End]| pair(a, b).iter().map(|p| p.map(|end| end.rail)).collect::<Vec<_>>();
        let v2 = |gids| ends(Fabric::ROCE_V2, gids);
        let here = v2(&["::ffff:10.0.0.1", "::ffff:10.0.1.1"]);
        assert_eq!(rails(&here, &v2(&["::ffff:10.0.1.2", "::ffff:10.0.0.2"])), [[0, 1], [1, 0]]);
        assert_eq!(rails(&here, &v2(&["::ffff:10.9.9.2", "::ffff:10.0.1.2"])), [[1, 1]]);
        assert_eq!(rails(&here, &v2(&["fd00::1", "::ffff:10.9.9.2"])), [[0, 1]]);
        assert!(rails(&here, &ends(Fabric::MANAGED, &["::ffff:10.0.0.2"])).is_empty());
        assert!(
            rails(&ends(Fabric::INFINIBAND, &["fe80::1"]), &ends(Fabric::INFINIBAND, &["fec0::1"]))
                .is_empty()
        );
    }

    #[test]
    fn an_address_cut_within_a_rail_or_of_another_version_is_refused() {
        let mut bytes = Address { slot: 8192, ends: ends(Fabric::ROCE_V2, &["fd00::1"]) }.encode();
        assert_eq!(Address::decode(&bytes).unwrap().encode(), bytes);
        assert!((9..bytes.len()).all(|len| Address::decode(&bytes[..len]).is_err()));
        bytes[3] += 1;
        assert!(Address::decode(&bytes).is_err());
    }
}
