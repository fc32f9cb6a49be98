//! The path from a port to a peer's.

use crate::address::{End, Fabric};
use crate::sys::verbs::ibv_ah_attr;

/// DSCP 26, and able to carry congestion marks. Switches that are set up for RoCE keep that class lossless,
/// and UCX uses it too.
const ROCE_TRAFFIC_CLASS: u8 = 106;

/// What a rail's links and its datagrams need to know of the port.
#[derive(Clone, Copy)]
pub struct Source {
    pub number: u8,
    pub partition_index: u16,
    pub gid_index: u8,
    pub needs_grh: bool,
}

impl Source {
    /// The way to `far`.
    pub fn path(&self, far: &End) -> ibv_ah_attr {
        ibv_ah_attr {
            dgid: bytemuck::cast(far.gid),
            sgid_index: self.gid_index,
            hop_limit: 64,
            traffic_class: if far.fabric == Fabric::ROCE_V2 { ROCE_TRAFFIC_CLASS } else { 0 },
            dlid: far.lid,
            is_global: (far.fabric != Fabric::INFINIBAND
                || far.flags & End::NEEDS_GRH != 0
                || self.needs_grh)
                .into(),
            port_num: self.number,
            ..Default::default()
        }
    }
}
