//! `tramline tune` between hosts, and jobs whose hosts have different profiles.

use crate::{ECHO, Home, goes};
use tramline_tests::hosts::RSH;
use tramline_tests::*;

const DIRECT: &str = "udp direct,udp direct";

pub fn cases(group: &Group) {
    let group = group.hosts(2).packages("libfabric1");
    let group = group.env("FI_PROVIDER", "tcp;ofi_rxm").env("TRAMLINE_INTERFACE", "10.77.0.0/24");
    group.case("the hosts store a profile", || {
        let home = Home::new();
        let said = "shm, on h1*shm, on h2*verbs, between h1 and h2*not measured: *ofi.eager_limit: default*\
            udp.eager_limit: default*networks: default udp, best *";
        cmd(format!("tramline tune -hosts h1,h2 --rsh {RSH} --seconds 0")).expect(0, said);
        let info = cmd(format!("{RSH} h2 {} info", quote(prefix() + "/bin/tramline")));
        info.expect(0, format!("*Profile*{}*networks = auto*", home.profile));
    });

    let group = group.load(Load::Light);
    group.case("a host that is not there", || {
        Home::new();
        cmd(format!("tramline tune -hosts h9,h1 --rsh {RSH} --seconds 0")).expect(1, "*there is no host h9*");
    });
    let job = |name, ways: &'static str, arguments: String| {
        group.case(name, move || {
            let home = Home::new();
            home.write_profile("high", "udp.eager_limit = 128K");
            home.write_profile("higher", "udp.eager_limit = 1G");
            home.write_profile("ofi", "networks = verbs, ofi\nofi.eager_limit = 128K");
            goes(ways, &format!("--rsh {RSH} {arguments}"));
        });
    };
    let with = |first, second| {
        format!(
            "-host h1 -env TRAMLINE_PROFILE {first} {ECHO} : -host h2 -env TRAMLINE_PROFILE {second} {ECHO}"
        )
    };
    job("the same limit", "udp eager,udp eager", with("high", "high"));
    job("different limits", DIRECT, with("high", "higher"));
    job("one host without", DIRECT, with("none", "higher"));
    job("the same order", "ofi eager,ofi eager", with("ofi", "ofi"));
    job("different orders", DIRECT, with("ofi", "high"));
    job("a setting outranks the order", DIRECT, format!("-x TRAMLINE_PROVIDER=udp {}", with("ofi", "ofi")));
    let arguments =
        format!("-x TRAMLINE_PROFILE=ofi -host h1 {ECHO} : -host h2 -env FI_PROVIDER missing {ECHO}");
    job("one host cannot open the first network", DIRECT, arguments);
}
