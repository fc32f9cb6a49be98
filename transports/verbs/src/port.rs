//! Finds the ports to use, and the right address of each.

use std::fs;
use std::net::{IpAddr, Ipv6Addr, SocketAddr, SocketAddrV6};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use if_addrs::{IfAddr, Interface};
use ipnet::IpNet;
use tramline_transport::{Error, nearness};

use crate::address::{Fabric, MAX_RAILS};
use crate::ib::Context;
use crate::sys::verbs::*;

const DEVICES: &str = "/sys/class/infiniband";
/// The bit of a partition key that makes a port a full member. Two limited members cannot talk.
const FULL_MEMBER: u16 = 0x8000;

fn entries(directory: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The number that a sysfs file starts with.
fn number(file: PathBuf) -> Option<u32> {
    fs::read_to_string(file).ok()?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Whether the kernel has an active RDMA port. This loads no library.
pub fn has_hardware() -> bool {
    let mut ports = entries(DEVICES).flat_map(|device| entries(device.join("ports")));
    ports.any(|port| number(port.join("state")) == Some(IBV_PORT_ACTIVE))
}

/// One way to address a port.
#[derive(Clone, Debug)]
pub struct PortAddress {
    /// The GID or, for rdma_cm, the IP address in the same form.
    pub gid: Ipv6Addr,
    /// How many of its leading bits name the subnet.
    pub prefix: u8,
    pub index: u8,
    pub fabric: Fabric,
    /// The network interface's index.
    interface: u32,
    /// What `TRAMLINE_INTERFACE` may call it: interfaces, and their addresses.
    aliases: Vec<(String, IpAddr)>,
}

impl PortAddress {
    fn is_link_local(&self) -> bool {
        self.fabric != Fabric::INFINIBAND && self.gid.is_unicast_link_local()
    }

    /// Lower is better: what can be routed comes first.
    fn preference(&self) -> impl Ord + use<> {
        (
            self.fabric == Fabric::ROCE_V1,
            self.is_link_local(),
            self.gid.to_ipv4_mapped().is_none(),
            self.index,
        )
    }

    fn is_called(&self, wanted: &str) -> bool {
        let subnet = wanted.parse::<IpNet>();
        self.aliases
            .iter()
            .any(|(name, ip)| name == wanted || subnet.as_ref().is_ok_and(|net| net.contains(ip)))
    }

    /// `gid` and `port`, as reached from here.
    pub fn socket(&self, gid: Ipv6Addr, port: u16) -> SocketAddr {
        match gid.to_canonical() {
            IpAddr::V4(ip) => (ip, port).into(),
            IpAddr::V6(ip) => SocketAddrV6::new(ip, port, 0, self.interface).into(),
        }
    }
}

/// A port of an RDMA device that can be used.
pub struct Port {
    /// `device:port`.
    pub name: String,
    pub context: Arc<Context>,
    pub number: u8,
    pub device: ibv_device_attr,
    pub attributes: ibv_port_attr,
    pub address: PortAddress,
    /// In Gb/s.
    pub rate: u32,
    /// On InfiniBand, the first partition of which it is a full member: the key's index, and the key.
    pub partition: (u16, u16),
    /// The NUMA distance from this rank.
    pub distance: u32,
}

impl Port {
    pub fn describe(&self) -> String {
        let PortAddress { gid, fabric, index, .. } = &self.address;
        let (gid, mtu) = (gid.to_canonical(), 128 << self.attributes.active_mtu);
        let partition = match self.partition {
            (_, 0) => String::new(),
            (_, key) => format!(", partition {key:#x}"),
        };
        let Port { name, rate, .. } = self;
        format!("{name} ({fabric}, {gid}, GID index {index}, MTU {mtu}, {rate} Gb/s{partition})")
    }
}

/// The active ports that `interface` allows, fastest first and then nearest first; at least one.
pub fn find(interface: Option<&str>, force_rdma_cm: bool) -> Result<Vec<Port>, Error> {
    let devices = Context::open_all()?;
    if devices.is_empty() {
        return Err(Error(match entries(DEVICES).next() {
            None => "this machine has no RDMA device".into(),
            Some(device) => format!(
                "libibverbs cannot use {}; it needs /dev/infiniband, and its driver (on Debian: ibverbs-providers)",
                device.display()
            ),
        }));
    }
    let search =
        Search { interface, force_rdma_cm, interfaces: if_addrs::get_if_addrs().unwrap_or_default() };
    let (mut ports, mut reasons) = (Vec::new(), Vec::new());
    for (name, context) in devices {
        let found = context.and_then(|context| search.device(&name, &context));
        for port in found.unwrap_or_else(|error| vec![Err(format!("{name}: {error}"))]) {
            port.map_or_else(|reason| reasons.push(reason), |port| ports.push(port));
        }
    }
    if ports.is_empty() {
        return Err(Error(format!("no RDMA port is usable: {}", reasons.join("; "))));
    }
    // A port that nobody gave an address is unlikely to lead anywhere.
    if interface.is_none() && ports.iter().any(|port| !port.address.is_link_local()) {
        ports.retain(|port| !port.address.is_link_local());
    }
    ports.sort_by(|a, b| (b.rate, a.distance, &a.name).cmp(&(a.rate, b.distance, &b.name)));
    ports.truncate(MAX_RAILS);
    Ok(ports)
}

/// What narrows the search for ports.
struct Search<'a> {
    interface: Option<&'a str>,
    force_rdma_cm: bool,
    interfaces: Vec<Interface>,
}

impl Search<'_> {
    /// Each port of a device, or why it is of no use.
    fn device(&self, device_name: &str, context: &Arc<Context>) -> Result<Vec<Result<Port, String>>, Error> {
        let device = context.attributes()?;
        if ![IBV_TRANSPORT_IB, IBV_TRANSPORT_IWARP].contains(&context.transport()) {
            return Err(Error("it has no reliable connections; try TRAMLINE_PROVIDER=ofi".into()));
        }
        let ports: Vec<_> =
            (1..=device.phys_port_cnt).map(|number| context.port(number)).collect::<Result<_, _>>()?;
        let gids = context.gids(ports.iter().map(|port| port.gid_tbl_len as usize).sum())?;
        let managed = self.force_rdma_cm || context.transport() == IBV_TRANSPORT_IWARP || device.max_srq == 0;
        let directory = context.folder();
        let distance = nearness(&directory.join("device"));
        let examine = |(port, attributes): (u8, ibv_port_attr)| {
            let name = format!("{device_name}:{port}");
            if attributes.state != IBV_PORT_ACTIVE {
                return Err(format!("{name} is not active"));
            }
            let entries =
                gids.iter().filter(|entry| entry.port_num == u32::from(port) && entry.gid_index < 256);
            let mut addresses: Vec<_> = entries
                .flat_map(|entry| self.addresses(&directory, entry, attributes.link_layer, managed))
                .collect();
            addresses.sort_by_key(PortAddress::preference);
            let best = addresses.first().ok_or_else(|| format!("{name} has no address"))?.gid.to_canonical();
            let address = addresses.into_iter().find(|address| {
                let fits =
                    |wanted: &str| wanted == device_name || wanted == name || address.is_called(wanted);
                self.interface.is_none_or(|list| list.split(',').any(fits))
            });
            let address = address.ok_or_else(|| {
                format!(
                    "{name} ({best}) does not match TRAMLINE_INTERFACE={}",
                    self.interface.unwrap_or_default()
                )
            })?;
            let rate = number(directory.join(format!("ports/{port}/rate"))).unwrap_or(1).max(1);
            let mut partition = (0, 0);
            if address.fabric == Fabric::INFINIBAND {
                let keys =
                    (0..attributes.pkey_tbl_len).map(|index| (index, context.partition_key(port, index)));
                let mut keys = keys.filter_map(|(index, key)| Some((index, key?)));
                partition = keys.find(|&(_, key)| key > FULL_MEMBER).ok_or_else(|| {
                    format!(
                        "{name} is a full member of no partition; ask the subnet manager's keeper for one"
                    )
                })?;
            }
            let context = context.clone();
            Ok(Port { name, context, number: port, device, attributes, address, rate, partition, distance })
        };
        Ok((1..).zip(ports).map(examine).collect())
    }

    fn addresses(
        &self,
        device: &Path,
        entry: &ibv_gid_entry,
        link_layer: u8,
        managed: bool,
    ) -> Vec<PortAddress> {
        // An InfiniBand GID names no interface, but the port may have one for IP.
        let is_on_port = |interface: &&Interface| match entry.ndev_ifindex {
            0 => {
                number(device.join("device/net").join(&interface.name).join("dev_port"))
                    == Some(entry.port_num - 1)
            }
            index => interface.index == Some(index),
        };
        // Nor does an iWARP one on older kernels, but it starts with the MAC address, which VLANs share.
        let mac = bytemuck::bytes_of(&entry.gid)[..6].iter().map(|byte| format!("{byte:02x}"));
        let mac = mac.collect::<Vec<_>>().join(":");
        let has_mac = |interface: &Interface| {
            let address = fs::read_to_string(format!("/sys/class/net/{}/address", interface.name));
            managed && address.is_ok_and(|address| address.trim() == mac)
        };
        let on_port = self.interfaces.iter().filter(|interface| is_on_port(interface) || has_mac(interface));
        let alias = |interface: &Interface| (interface.name.clone(), interface.ip());
        let gid = Ipv6Addr::from(bytemuck::cast::<_, [u8; 16]>(entry.gid));
        let (index, interface) = (entry.gid_index as u8, entry.ndev_ifindex);
        let plain = |fabric, prefix, aliases| PortAddress { gid, prefix, index, fabric, interface, aliases };
        if managed {
            let by_ip = |on: &Interface| {
                let (gid, prefix) = subnet(on);
                PortAddress {
                    gid,
                    interface: on.index.unwrap_or(0),
                    ..plain(Fabric::MANAGED, prefix, vec![alias(on)])
                }
            };
            on_port.map(by_ip).collect()
        } else if link_layer == IBV_LINK_LAYER_ETHERNET {
            let fabric =
                if entry.gid_type == IBV_GID_TYPE_ROCE_V2 { Fabric::ROCE_V2 } else { Fabric::ROCE_V1 };
            let own: Vec<_> = on_port.filter(|interface| subnet(interface).0 == gid).collect();
            vec![plain(
                fabric,
                own.first().map_or(64, |own| subnet(own).1),
                own.into_iter().map(alias).collect(),
            )]
        } else {
            vec![plain(Fabric::INFINIBAND, 64, on_port.map(alias).collect())]
        }
    }
}

/// An interface's address and prefix length, in the form of a GID.
fn subnet(interface: &Interface) -> (Ipv6Addr, u8) {
    match &interface.addr {
        IfAddr::V4(address) => (address.ip.to_ipv6_mapped(), 96 + address.prefixlen),
        IfAddr::V6(address) => (address.ip, address.prefixlen),
    }
}

#[test]
fn the_best_gid_is_routable_roce_v2_and_a_subnet_names_its_own() {
    let address = |(index, (gid, fabric)): (usize, (&str, Fabric))| {
        let gid: Ipv6Addr = gid.parse().unwrap();
        let aliases = vec![("eth1".into(), gid.to_canonical())];
        PortAddress { gid, prefix: 64, index: index as u8, fabric, interface: 1, aliases }
    };
    let both = |gid| [(gid, Fabric::ROCE_V1), (gid, Fabric::ROCE_V2)];
    let table = ["fe80::1", "fd00::1", "::ffff:10.0.0.1"].into_iter().flat_map(both);
    let mut table: Vec<_> = table.enumerate().map(address).collect();
    table.sort_by_key(PortAddress::preference);
    let chosen = |wanted| table.iter().find(|address| address.is_called(wanted)).map(|address| address.index);
    assert_eq!(
        ["eth1", "fd00::/8", "10.0.0.0/24", "10.0.1.0/24"].map(chosen),
        [Some(5), Some(3), Some(5), None]
    );
}
